#pragma once

// Formats against each other, each by its best row.

#include <span>
#include <string_view>

#include "core/result.hpp"

namespace gemmscope {

/// The row that stands for `precision` in a group: the quickest with its cast, or else the emulated
/// one. Null if there is neither.
const Result* rung_of(std::span<const Result> group, std::string_view precision);

}  // namespace gemmscope
