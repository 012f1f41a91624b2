#include "study/groups.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/os.hpp"

namespace gemmscope {
namespace {

void look_for_others(Run& run, Device& device, const Listener& listener) {
  if (run.context.contains(kSharedKey)) return;
  const int others = device.other_processes();
  if (others == 0) return;
  run.context[kSharedKey] = std::to_string(others);
  listener.warning(fmt::format("{} this GPU: times are unsound while {}",
                               others == 1 ? "another process is using"
                                           : fmt::format("{} other processes are using", others),
                               others == 1 ? "it works" : "they work"));
}

}  // namespace

void begin_groups(Run& run, Device& device, const Listener& listener) {
  if (listener.keeper.checkpoint) listener.keeper.checkpoint(run);
  look_for_others(run, device, listener);
  if (listener.started) listener.started(run);
}

std::span<const Result> add_group(Run& run, Device& device, const Listener& listener,
                                  const std::string& name,
                                  const std::function<std::vector<Result>()>& measure) {
  const Keeper& keeper = listener.keeper;
  std::vector<Result> rows = keeper.kept ? keeper.kept(name) : std::vector<Result>();
  if (rows.empty()) {
    rows = measure();
    if (os::interrupted()) return {};
    look_for_others(run, device, listener);
  }
  std::ranges::move(rows, std::back_inserter(run.results));
  if (keeper.checkpoint) keeper.checkpoint(run);
  const auto added = std::span<const Result>(run.results).last(rows.size());
  if (listener.group_done) listener.group_done(added, run);
  return added;
}

}  // namespace gemmscope
