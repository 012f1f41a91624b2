#include "measure/session.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "os/os.hpp"

namespace gemmscope {
namespace {

void look_for_others(Run& run, Device& device, const Observer& observer) {
  if (run.context.contains(kSharedKey)) return;
  const int others = device.other_processes();
  if (others == 0) return;
  run.context[kSharedKey] = std::to_string(others);
  observer.warning(fmt::format("{} this GPU: times are unsound while {}",
                               others == 1 ? "another process is using"
                                           : fmt::format("{} other processes are using", others),
                               others == 1 ? "it works" : "they work"));
}

}  // namespace

void begin_groups(Run& run, Device& device, const Observer& observer) {
  if (observer.keeper.checkpoint) observer.keeper.checkpoint(run);
  look_for_others(run, device, observer);
  if (observer.started) observer.started(run);
}

std::span<const Row> add_group(Run& run, Device& device, const Observer& observer,
                                  const std::string& name,
                                  const std::function<std::vector<Row>()>& measure) {
  const Keeper& keeper = observer.keeper;
  std::vector<Row> rows = keeper.kept ? keeper.kept(name) : std::vector<Row>();
  if (rows.empty()) {
    rows = measure();
    if (os::interrupted()) return {};
    look_for_others(run, device, observer);
  }
  std::ranges::move(rows, std::back_inserter(run.rows));
  if (keeper.checkpoint) keeper.checkpoint(run);
  const auto added = std::span<const Row>(run.rows).last(rows.size());
  if (observer.group_done) observer.group_done(added, run);
  return added;
}

}  // namespace gemmscope
