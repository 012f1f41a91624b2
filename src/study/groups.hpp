#pragma once

// What every kind of study does around each of its groups.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "study/study.hpp"

namespace gemmscope {

/// Tells the listener of a run that has no rows yet.
void begin_groups(Run& run, Device& device, const Listener& listener);

/// Adds the group called `name`, which is CASE/SIZE, to `run`, and tells the listener. Its rows are
/// those that the listener has kept, or else what `measure` gives. Returns them, or after
/// os::interrupted() adds nothing.
std::span<const Result> add_group(Run& run, Device& device, const Listener& listener,
                                  const std::string& name,
                                  const std::function<std::vector<Result>()>& measure);

}  // namespace gemmscope
