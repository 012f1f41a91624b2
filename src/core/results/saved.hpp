#pragma once

// One of our result files as read back. It may come from a later build, with precisions, units and
// counters that this one does not know, so the figures that were derived then are kept by name.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/run.hpp"

namespace gemmscope {

using Figures = std::map<std::string, double, std::less<>>;

inline std::optional<double> figure_of(const Figures& figures, std::string_view name) {
  const auto found = figures.find(name);
  return found == figures.end() ? std::nullopt : std::optional(found->second);
}

/// What the file says of a row besides its Row.
struct SavedRow {
  std::string status;  ///< "ok", "wrong", "skipped" or "accuracy-only".
  std::string unit;    ///< If this build has no such unit, the Row has one of the same kind.
  Figures counters;
  std::size_t index = 0;  ///< Of an untimed row: its place among all rows.
};

struct SavedVerdict {
  std::string case_name;
  std::string size;
  std::string choice;  ///< A row's name, as are the next two; empty if there is none.
  std::string tied_with;
  std::string unreliable;
  std::string bound;
  Figures figures;  ///< "speedup", "rel_error", "type_gain" and so on.
};

struct SavedRun {
  std::string file;
  Run run;                     ///< Its context has every key of the file's that holds one value.
  std::vector<SavedRow> rows;  ///< One for each of the run's results.
  std::vector<SavedVerdict> verdicts;
  Figures peak_tflops;  ///< By unit.

  /// Empty if the context has no such key.
  [[nodiscard]] std::string context(const std::string& key) const {
    const auto found = run.context.find(key);
    return found == run.context.end() ? "" : found->second;
  }
};

}  // namespace gemmscope
