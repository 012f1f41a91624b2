#pragma once

// A result file as read back. It may be another program's, so a row has a name but no Problem.

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/run.hpp"

namespace gemmscope {

struct RecordedRow {
  std::string name;  ///< Unique in its run.
  Status status = Status::ok;
  std::string reason;  ///< Why it is wrong or skipped.
  std::string label;
  bool vendor = false;

  double time_us = 0;               ///< Positive and finite if the status is ok.
  std::vector<double> samples_us;   ///< Empty in a file of aggregates only.
  std::size_t repetitions = 0;      ///< Behind `time_us`; 0 if the file does not say.
  std::optional<double> stddev_us;  ///< As the file states it.
  std::optional<double> kernel_error;
  bool crowded = false;  ///< It waited for cores that other processes had.

  // Only in our own files. A row that is accuracy-only counts as skipped, and has a `rel_error`.
  std::optional<double> rel_error;
  std::optional<double> flops;
  std::optional<double> least_bytes;

  [[nodiscard]] bool is_pipeline() const { return name.starts_with("pipeline/"); }
};

struct RecordedRun {
  std::map<std::string, std::string> context;  ///< The keys that hold one value, as text.
  std::vector<RecordedRow> rows;

  [[nodiscard]] std::optional<std::string> value_of(const std::string& key) const {
    const auto found = context.find(key);
    return found == context.end() ? std::nullopt : std::optional(found->second);
  }
  [[nodiscard]] bool is_on_gpu() const { return value_of("backend") == "cuda"; }
};

}  // namespace gemmscope
