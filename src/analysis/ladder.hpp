#pragma once

// Formats against each other, each by its best row.

#include <span>
#include <string_view>

#include "core/results/run.hpp"

namespace gemmscope {

/// The row that stands for `precision` in a group: the quickest with its cast, or else the emulated
/// one. Null if there is neither.
const Row* rung_of(std::span<const Row> group, std::string_view precision);

}  // namespace gemmscope
