#pragma once

// The regression gate: a new run against a base run, row by row. docs/ci.md gives the rules.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/recorded.hpp"

namespace gemmscope {

struct GateOptions {
  double threshold = 0.03;
  std::optional<double> noise_floor;  ///< Replaces the one that goes with a row's clock.
  std::string relative_to;            ///< A kernel, or empty to compare times.
};

/// Gravest first.
enum class Finding : std::uint8_t {
  wrong,
  missing,
  less_accurate,
  slower,
  still_wrong,
  noisy,
  no_reference,
  faster,
  fixed,
  added,
  reference,
  same,
};

bool fails(Finding finding);

struct RowChange {
  const RecordedRow* base = nullptr;  ///< One of these two may be null.
  const RecordedRow* next = nullptr;
  Finding finding = Finding::same;
  std::optional<double> change;  ///< 0.05 is 5% more time.
  std::optional<double> noise;   ///< The slowdown that chance could explain.

  [[nodiscard]] const std::string& name() const { return (next != nullptr ? next : base)->name; }
};

/// A context key that bears on times. A run that lacks it has no value.
struct Mismatch {
  std::string key;
  std::optional<std::string> base;
  std::optional<std::string> next;
};

/// Points into the two runs.
struct GateResult {
  GateOptions options;
  std::vector<RowChange> rows;  ///< Gravest first, and otherwise in the files' order.
  std::vector<Mismatch> mismatches;
  std::size_t compared = 0;        ///< Rows that have a change.
  std::size_t without_spread = 0;  ///< Those of them whose noise is in part assumed.
  std::optional<double> median_change;
  std::optional<double> scatter;  ///< Robust standard deviation of the changes, if there are many.

  [[nodiscard]] std::size_t count(Finding finding) const;
  [[nodiscard]] bool failed() const;
};

/// Throws InputError if a run was profiled or is incomplete, or they have no row in common, or none
/// that `relative_to` can serve.
GateResult run_gate(const RecordedRun& base, const RecordedRun& next, const GateOptions& options);

}  // namespace gemmscope
