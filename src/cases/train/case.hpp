#pragma once

// The benchmark of the training step, in two parts as a study is: plan it, then run it.

#include <span>
#include <string>
#include <vector>

#include "cases/gemm/study.hpp"
#include "cases/train/fixture.hpp"

namespace gemmscope {

/// What is left out depends on the device.
struct StepSizes {
  std::vector<std::int64_t> batches;
  std::optional<std::int64_t> hidden;
  std::int64_t features = kStl10Features;
  int classes = kStl10Classes;
};

struct StepPlan {
  Plan study;                                  ///< The options and references, with no groups.
  std::vector<std::vector<StepTrial>> groups;  ///< One for each batch.

  [[nodiscard]] std::vector<std::string> row_names() const;
};

/// Throws InputError for an unknown kernel or precision, or a selection of nothing. `ops` and
/// `kernels` must outlive the plan.
StepPlan plan_steps(StepSizes sizes, const StudyOptions& options, Device& device,
                    const StepOps& ops, std::span<const Kernel> kernels = registered_kernels());

/// Checks and times every row. After os::interrupted() it returns the groups that were finished.
Run run_steps(const StepPlan& plan, Device& device, const Observer& observer = {});

}  // namespace gemmscope
