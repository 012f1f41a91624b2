#pragma once

// All that a training step asks of a device besides plain GEMMs. Every pointer is to device memory,
// aligned to 256 bytes. No result depends on the order in which threads happen to run.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "core/kernel.hpp"

namespace gemmscope {

inline constexpr int kMostClasses = 16;

/// Dynamic loss scaling halves the scale at an overflow, and doubles it after this many good steps.
inline constexpr int kGrowthSteps = 2000;

/// What steps pass on to each other without a trip to the host.
struct StepState {
  float loss = 0;             ///< The last batch's mean cross-entropy, unscaled.
  float loss_scale = 1;       ///< Every gradient is stored times this power of two.
  std::int32_t overflow = 0;  ///< Not 0 if this step's loss or a gradient is not finite.
  std::int32_t steps = 0;     ///< Updates made.
  std::int32_t skipped = 0;   ///< Updates left out for an overflow.
  std::int32_t streak = 0;    ///< Updates since the scale last changed.
  float pace = 1;             ///< Multiplies Adam's rate.

  /// Ends a step.
  constexpr void advance(bool scales_loss) {
    ++(overflow != 0 ? skipped : steps);
    streak = overflow != 0 ? 0 : (streak + 1) % kGrowthSteps;
    if (scales_loss && streak == 0) loss_scale *= overflow != 0 ? 0.5F : 2.0F;
    overflow = 0;
  }
};

/// As PyTorch's, without weight decay. With t = steps + 1 and g = gradient / loss_scale:
///
///     mean = beta1 · mean + (1 − beta1) · g        square = beta2 · square + (1 − beta2) · g²
///     value −= pace · rate / (1 − beta1ᵗ) · mean / (√square / √(1 − beta2ᵗ) + epsilon)
struct Adam {
  float rate = 1e-3F;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
};

/// FP32 master values with Adam's moments, and perhaps a 16-bit copy for the forward pass.
struct Parameter {
  std::int64_t count = 0;
  float* value = nullptr;
  float* mean = nullptr;
  float* square = nullptr;
  void* copy = nullptr;
  Type copy_type = Type::bf16;
};

/// x[i, j] = (pixels[picks[i], j] / 255 − mean) / std
struct Gather {
  const std::uint8_t* pixels = nullptr;
  const std::int32_t* picks = nullptr;
  std::int64_t batch = 0;
  std::int64_t features = 0;
  float mean = 0;
  float std = 1;
  float* x = nullptr;
};

/// Rounds a batch to `type`, which is f32, f16 or bf16. Either destination may be null.
struct Cast {
  const float* x = nullptr;
  std::int64_t batch = 0;
  std::int64_t features = 0;
  Type type = Type::f32;
  void* plain = nullptr;       ///< [batch, features]
  void* transposed = nullptr;  ///< [features, padded]. Columns past the batch become zero.
  std::int64_t padded = 0;     ///< At least the batch, and under it plus 8.
};

/// Softmax cross-entropy, and the way back through layer 2 and the ReLU, all summed in FP32.
struct Head {
  std::int64_t batch = 0;
  std::int64_t padded = 0;  ///< As in Cast.
  std::int64_t hidden = 0;
  int classes = 0;                    ///< At most kMostClasses.
  Type type = Type::f32;              ///< Of `activations` and `hidden_gradient`: f32, f16 or bf16.
  const void* activations = nullptr;  ///< [batch, hidden], after the ReLU.
  const float* w2 = nullptr;          ///< [classes, hidden]
  const float* logits = nullptr;      ///< [batch, classes]
  const std::int32_t* labels = nullptr;  ///< From 0. A row of label −1 is no part of the mean.
  void* hidden_gradient = nullptr;       ///< [hidden, padded], zero past the batch.
  float* b1_gradient = nullptr;
  float* w2_gradient = nullptr;
  float* b2_gradient = nullptr;
  /// Gets `loss`, and `overflow` if that or a stored `hidden_gradient` is not finite. Sums in FP32
  /// of finite FP16 numbers cannot overflow, so this covers the gradient of W1 too.
  StepState* state = nullptr;
};

/// Adam on W1[hidden, features] with the gradient of these two operands, which is never stored. It
/// is rounded to bf16 on its way.
struct FusedUpdate {
  std::int64_t hidden = 0;
  std::int64_t features = 0;
  std::int64_t padded = 0;  ///< A multiple of 8.
  const void* hidden_gradient = nullptr;
  const void* x_transposed = nullptr;
  Parameter w1;  ///< Its `copy_type` is that of both operands.
  Adam adam;
  const StepState* state = nullptr;
};

/// Enqueues work. It owns its workspace, neither allocates nor waits, and so can be recorded.
using Work = std::function<void(Stream)>;

struct LabelledWork {
  std::string label;
  Work work;
};

/// One back end's operations. Each prepares the work that its argument describes.
struct StepOps {
  Backend backend = Backend::cpu;
  Work (*gather)(const Gather&, Device&) = nullptr;
  Work (*cast)(const Cast&, Device&) = nullptr;
  Work (*head)(const Head&, Device&) = nullptr;
  /// Changes nothing if `state` has an overflow; nor does the fused update.
  Work (*adam)(const Parameter&, const float* gradient, const Adam&, const StepState* state,
               Device&) = nullptr;
  /// Calls StepState::advance.
  Work (*advance)(StepState* state, bool scales_loss, Device&) = nullptr;
  /// Both are null if the back end has no fused update. The first reads no pointer.
  Refusal (*refuses_fused)(const FusedUpdate&, const DeviceInfo&) = nullptr;
  LabelledWork (*fused_update)(const FusedUpdate&, Device&) = nullptr;
};

/// Throws DeviceError if this build has none for the back end.
const StepOps& step_ops(Backend backend);

/// A back end's file defines one of these at namespace scope.
struct StepOpsRegistration {
  explicit StepOpsRegistration(const StepOps& ops) noexcept;
};

}  // namespace gemmscope
