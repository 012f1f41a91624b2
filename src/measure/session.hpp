#pragma once

// What every kind of study does around each of its groups.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cases/gemm/study.hpp"

namespace gemmscope {

/// Tells the observer of a run that has no rows yet.
void begin_groups(Run& run, Device& device, const Observer& observer);

/// Adds the group called `name`, which is CASE/SIZE, to `run`, and tells the observer. Its rows are
/// those that the observer has kept, or else what `measure` gives. Returns them, or after
/// os::interrupted() adds nothing.
std::span<const Row> add_group(Run& run, Device& device, const Observer& observer,
                                  const std::string& name,
                                  const std::function<std::vector<Row>()>& measure);

}  // namespace gemmscope
