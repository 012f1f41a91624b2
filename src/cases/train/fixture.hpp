#pragma once

// The rows of one batch and precision from start to finish: check, time, and check again. They
// take turns on one Model.

#include <span>
#include <vector>

#include "measure/trial.hpp"
#include "cases/train/method.hpp"
#include "cases/train/reference.hpp"

namespace gemmscope {

struct StepTrial {
  StepShape shape;
  const Precision* precision = nullptr;
  std::vector<Method> methods;  ///< One for each row.
};

/// Random labels. A step is checked on those of turn 0.
std::vector<std::int32_t> labels_for(const StepShape& shape, std::uint64_t seed,
                                     std::uint64_t turn);

/// The trial's rows before they run: skipped, with a reason if their kernel refuses.
std::vector<Row> blank_rows(const StepTrial& trial, const DeviceInfo& device);

/// Skips the rows that have no reason yet, for want of memory.
void skip_for_memory(const StepTrial& trial, std::span<Row> rows, const DeviceInfo& device);

/// Runs those of the blank `rows` that have no reason.
void run_step_trial(Lab& lab, const StepTrial& trial, const StepReference& reference,
                    std::span<Row> rows);

}  // namespace gemmscope
