#pragma once

#include <vector>

#include "cases/gemm/study.hpp"
#include "cases/gemm/tune_cache.hpp"

namespace gemmscope {

/// Verifies and times the GEMMs that are `worth_padding` in `run`, for
/// Run::padded. Only the project's own and the vendors' kernels of `options` take part.
std::vector<Row> try_padding(const Run& run, StudyOptions options, Device& device,
                                const Warn& warn,
                                std::span<const Kernel> kernels = registered_kernels());

}  // namespace gemmscope
