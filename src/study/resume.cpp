#include "study/resume.hpp"

#include <algorithm>
#include <map>

namespace gemmscope {

Run resume_study(const Plan& plan, Device& device, const Listener& listener, Journal& journal,
                 const std::function<void(Result&)>& amend) {
  std::map<std::string, std::vector<Result>, std::less<>> finished;
  for (const Result& row : journal.rows()) amend(finished[row.group_name()].emplace_back(row));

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
    if (listener.progress && !finished.contains(name)) listener.progress(done, total, name);
  };
  relay.keeper.kept = [&](const std::string& name) {
    if (finished.contains(name)) return finished.at(name);
    return listener.keeper.kept ? listener.keeper.kept(name) : std::vector<Result>();
  };
  relay.group_done = [&](std::span<const Result> group, const Run& /*run*/) {
    if (finished.contains(group.front().group_name())) return;
    journal.add_group(group);
    if (listener.group_done) listener.group_done(group, setting);
  };
  relay.warning = [&](std::string_view message) {
    if (journal.add_warning(message)) listener.warning(message);
  };

  Run run = run_study(plan, device, relay);
  journal.restore_start(run);
  return run;
}

}  // namespace gemmscope
