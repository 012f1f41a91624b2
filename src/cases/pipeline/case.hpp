#pragma once

// The MLP from host to host. Its rows are ways to move the data, and share the kernel of the
// fastest "mlp" row.

#include <memory>

#include "cases/gemm/study.hpp"
#include "cases/mlp/options.hpp"

namespace gemmscope {

/// Transfers cost the same in every precision, so one stands for all unless some are named. A
/// trial's kernels are those that may race for the MLP.
GroupPlan plan_pipeline(const Planner& planner, std::int64_t batch,
                        const Planner::LayersIn& layers_in, const StudyOptions& options,
                        const DeviceInfo& device);

Group pipeline_group(const std::shared_ptr<GemmStudy>& study, const GroupPlan& plan,
                     const std::shared_ptr<const MlpOptions>& mlp, const Filter& filter);

}  // namespace gemmscope
