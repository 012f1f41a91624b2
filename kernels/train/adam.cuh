#pragma once

// Adam on four neighbouring parameters. Each is read and written once a step, so no access asks to
// stay in the cache.

#include "core/ops/step_ops.hpp"
#include "kernels/common/element.cuh"

namespace gemmscope::gpu {

/// What one step does to any parameter.
class AdamRule {
 public:
  /// `step` is what a gradient of 1 stands for, besides the loss's scale.
  __device__ AdamRule(const Adam& adam, const StepState& state, float step = 1)
      : adam_(adam),
        unscale_(step / state.loss_scale),
        stride_(state.pace * adam.rate / unbiasing(adam.beta1, state)),
        root_scale_(rsqrtf(unbiasing(adam.beta2, state))) {}

  __device__ void apply(float scaled_gradient, float& value, float& mean, float& square) const {
    const float gradient = scaled_gradient * unscale_;
    mean = adam_.beta1 * mean + (1 - adam_.beta1) * gradient;
    square = adam_.beta2 * square + (1 - adam_.beta2) * gradient * gradient;
    // This root and quotient are good to 2 ulp, and take a tenth of the exact ones' instructions.
    float root = 0;
    asm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(square));
    value -= stride_ * __fdividef(mean, root * root_scale_ + adam_.epsilon);
  }

 private:
  /// 1 − betaᵗ, without cancellation.
  __device__ static float unbiasing(float beta, const StepState& state) {
    return -expm1f((state.steps + 1) * logf(beta));
  }

  Adam adam_;
  float unscale_;
  float stride_;
  float root_scale_;
};

/// Loading is apart from updating, so that a thread can have many loads under way.
class Quad {
 public:
  __device__ void load(const Parameter& parameter, std::int64_t at) {
    value_ = __ldcs(reinterpret_cast<const float4*>(parameter.value + at));
    mean_ = __ldcs(reinterpret_cast<const float4*>(parameter.mean + at));
    square_ = __ldcs(reinterpret_cast<const float4*>(parameter.square + at));
  }

  /// `in_copy` is where `at` lies in the parameter's copy.
  template <typename Narrow>
  __device__ void update(const Parameter& parameter, std::int64_t at, std::int64_t in_copy,
                         const float4& gradient, const AdamRule& rule) {
    rule.apply(gradient.x, value_.x, mean_.x, square_.x);
    rule.apply(gradient.y, value_.y, mean_.y, square_.y);
    rule.apply(gradient.z, value_.z, mean_.z, square_.z);
    rule.apply(gradient.w, value_.w, mean_.w, square_.w);
    store(parameter.value + at, value_);
    store(parameter.mean + at, mean_);
    store(parameter.square + at, square_);
    if (parameter.copy.data == nullptr) return;
    asm volatile("st.global.cs.v2.u32 [%0], {%1, %2};" ::"l"(
                     static_cast<Narrow*>(parameter.copy.data) + in_copy),
                 "r"(pack<Narrow>(value_.x, value_.y)), "r"(pack<Narrow>(value_.z, value_.w))
                 : "memory");
  }

 private:
  /// As __stcs, which clang's headers lack.
  __device__ static void store(void* to, const float4& quad) {
    asm volatile("st.global.cs.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to), "f"(quad.x), "f"(quad.y),
                 "f"(quad.z), "f"(quad.w)
                 : "memory");
  }

  float4 value_;
  float4 mean_;
  float4 square_;
};

}  // namespace gemmscope::gpu
