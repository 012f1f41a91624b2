#pragma once

// The figures of a row, under the names that both result formats use.

#include <optional>
#include <string_view>
#include <vector>

#include "core/results/run.hpp"

namespace gemmscope {

struct Counter {
  std::string_view name;
  std::optional<double> value;  ///< Finite, or empty.
};

/// The same names in the same order for every row. The rates need `time_us`.
std::vector<Counter> counters_of(const Row& row, std::optional<double> time_us, const Run& run);

/// "ok", "wrong", "skipped" or "accuracy-only".
std::string_view status_of(const Row& row);

}  // namespace gemmscope
