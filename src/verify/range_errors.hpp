#pragma once

// Overflows, saturations and flushes to zero: what a row reports, and what gets a warning.

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/kernel.hpp"
#include "core/results/row.hpp"
#include "verify/operands/stored.hpp"

namespace gemmscope {

struct OperandRangeErrors {
  std::string_view name;
  RangeErrors range_errors;
};

std::string_view x_name(std::size_t layer);
std::string_view w_name(std::size_t layer, std::size_t layers);

/// Why the problem's output cannot hold a result whose largest size is `largest`.
Refusal output_overflow(const Problem& problem, float largest);
/// Counts the elements of `y` that it cannot hold.
OperandRangeErrors output_range_errors(const Problem& problem, std::span<const float> y);

RangeErrors total_of(std::span<const OperandRangeErrors> operands);

/// Speaks of each kind of loss once for each precision, and only where it is enough to matter.
class RangeWarnings {
 public:
  std::vector<std::string> about(const Row& row, std::span<const OperandRangeErrors> operands);

 private:
  std::set<std::string> given_;
};

}  // namespace gemmscope
