#pragma once

// The STL-10 study: "layer1", "layer2", "mlp" and, on a GPU, "pipeline".

#include <span>

#include "cases/mlp/options.hpp"
#include "core/kernel.hpp"
#include "measure/case.hpp"

namespace gemmscope {

std::vector<std::int64_t> default_batches(Backend backend);

/// An MLP whose first layer is `hidden`: bias and ReLU, then bias and FP32 logits, or FP64 in fp64.
std::vector<Problem> mlp_layers(const Shape& hidden, std::int64_t classes,
                                const Precision& precision, const Quantizing& quantizing = {});

/// Throws InputError for an unknown kernel or precision, a selection of nothing, or a batch that
/// does not fit in memory. `kernels` must outlive the case.
Case plan_mlp(MlpOptions mlp, const StudyOptions& options, Device& device,
              std::span<const Kernel> kernels = registered_kernels());

}  // namespace gemmscope
