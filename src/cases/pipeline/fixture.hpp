#pragma once

#include <memory>
#include <vector>

#include "cases/gemm/study.hpp"
#include "cases/pipeline/host_pipeline.hpp"

namespace gemmscope {

/// A row for each of `transfers`, all with the kernel and configuration of the verified row `mlp`.
std::unique_ptr<Fixture> set_up_pipeline(Session& session, GemmStudy& study, const TrialPlan& trial,
                                         const Row& mlp, const GroupInputs& given, HostInput input,
                                         std::vector<Transfer> transfers);

}  // namespace gemmscope
