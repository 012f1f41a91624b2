// Adam as a pass of its own, bound by DRAM: 16 bytes in and 12 out for each parameter, and 2 more
// for a 16-bit copy.

#include "kernels/common/simple.cuh"
#include "kernels/train/adam.cuh"
#include "kernels/train/prepare.hpp"

namespace gemmscope::gpu {
namespace {

constexpr int kAdamThreads = 256;

template <typename Narrow>
__global__ void __launch_bounds__(kAdamThreads)
    adam_kernel(Parameter parameter, const float* gradient, Adam adam, const StepState* state) {
  if (state->overflow != 0) return;
  const AdamRule rule(adam, *state);
  const Array& copy = parameter.copy;
  std::int64_t at = 4 * grid_thread();
  if (at + 4 <= parameter.count) {
    Quad quad;
    quad.load(parameter, at);
    const float4 scaled = __ldcs(reinterpret_cast<const float4*>(gradient + at));
    const std::int64_t gap = copy.pitch - copy.columns;
    quad.update<Narrow>(parameter, at, gap == 0 ? at : at + at / copy.columns * gap, scaled, rule);
    return;
  }
  for (; at < parameter.count; ++at) {
    rule.apply(gradient[at], parameter.value[at], parameter.mean[at], parameter.square[at]);
    if (copy.data != nullptr) static_cast<Narrow*>(copy.data)[at] = parameter.value[at];
  }
}

__global__ void advance_kernel(StepState* state, bool scales_loss) { state->advance(scales_loss); }

}  // namespace

Work prepare_adam(const Parameter& parameter, const float* gradient, const Adam& adam,
                  const StepState* state, Device& /*device*/) {
  const auto kernel =
      parameter.copy.type == Type::f16 ? adam_kernel<__half> : adam_kernel<__nv_bfloat16>;
  const auto blocks = ceil_div<std::int64_t>(parameter.count, 4 * kAdamThreads);
  return [=](Stream stream) {
    start(kernel, blocks, kAdamThreads, stream, parameter, gradient, adam, state);
  };
}

Work prepare_advance(StepState* state, bool scales_loss, Device& /*device*/) {
  return [=](Stream stream) { start(advance_kernel, 1, 1, stream, state, scales_loss); };
}

}  // namespace gemmscope::gpu
