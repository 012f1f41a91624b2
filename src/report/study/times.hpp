#pragma once

// The table of times on a first screen.

#include <span>

#include "analysis/rows.hpp"
#include "report/render/fit.hpp"

namespace gemmscope {

/// The study's own question, for each layer at a few batches: FP32 and FP16 on CUDA cores beside
/// cublasGemmEx on Tensor Cores. A run that lacks those rows shows the best of each format.
ScreenPart study_times_part(std::span<const CaseGroups> cases, const Run& run);

/// As many rows of the user's shapes as fit. Those of plug-ins, and the best, are the last to go.
ScreenPart shape_times_part(const CaseGroups& groups, const Run& run);

}  // namespace gemmscope
