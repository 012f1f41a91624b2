#include "study/resume.hpp"

#include <set>
#include <utility>

namespace gemmscope {

Run resume_study(Plan plan, Device& device, const Listener& listener, Journal& journal) {
  const std::vector<Result> earlier = journal.rows();
  std::set<std::pair<std::string, std::string>> finished;
  for (const Result& row : earlier) finished.emplace(row.case_name, row.size);
  const std::size_t taken = std::erase_if(plan.groups, [&](const Group& group) {
    return finished.contains({group.case_name, group.size});
  });

  // Every table is against the peaks in the one header, which are not those of a new measurement.
  Run setting;
  Listener relay = listener;
  relay.started = [&](const Run& run) {
    setting = run;
    journal.restore_start(setting);
    if (journal.has_start()) return;
    journal.add_start(run);
    if (listener.started) listener.started(run);
  };
  relay.progress = [&](std::size_t done, std::size_t total, std::string_view name) {
    if (listener.progress) listener.progress(taken + done, taken + total, name);
  };
  relay.group_done = [&](std::span<const Result> group, const Run& /*run*/) {
    journal.add_group(group);
    if (listener.group_done) listener.group_done(group, setting);
  };
  relay.warning = [&](std::string_view message) {
    if (journal.add_warning(message) && listener.warning) listener.warning(message);
  };

  Run run = run_study(plan, device, relay);
  journal.restore_start(run);
  run.results.insert(run.results.begin(), earlier.begin(), earlier.end());
  return run;
}

}  // namespace gemmscope
