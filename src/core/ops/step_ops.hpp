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

/// A row-major matrix. It is absent if it has no rows.
struct Array {
  void* data = nullptr;
  Type type = Type::f32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t pitch = columns;  ///< In elements. What lies between the rows is never touched.

  [[nodiscard]] constexpr bool exists() const { return rows > 0; }
};

/// Delayed scaling of one FP8 tensor: a cast uses the scale that earlier casts called for, and so
/// needs only one pass.
struct TensorScale {
  float room = 1;  ///< The size that the largest stored number should come to at most.
  float step = 1;  ///< A power of two. A value is this times its stored number.
  float seen = 0;  ///< The largest size that was cast since the last `advance`.
  float peak = 0;  ///< The largest before that. It fades, so that the scale can follow it down.

  constexpr void advance() {
    constexpr float kFading = 15.0F / 16;
    constexpr float kLeastStep = 0x1p-60F;  // The product of two is a normal number.
    if (seen > 0) {
      peak = seen > peak * kFading ? seen : peak * kFading;
      while (step * room < peak) step *= 2;
      while (step / 2 * room >= peak && step > kLeastStep) step /= 2;
    }
    seen = 0;
  }
};

/// Advances some scales. A GEMM reads a step for each row, so each is then written `length` times.
struct Rescale {
  TensorScale* scales = nullptr;
  int count = 0;
  float* steps = nullptr;  ///< [count, length]
  std::int64_t length = 0;
};

/// FP32 master values with Adam's moments, and perhaps a 16-bit copy for the GEMMs.
struct Parameter {
  std::int64_t count = 0;
  float* value = nullptr;
  float* mean = nullptr;
  float* square = nullptr;
  Array copy;  ///< Dense, unless its rows are a multiple of 8 long.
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

/// All that happens to a matrix between two GEMMs, in one pass. It keeps its type, or goes from f32
/// to f16, bf16 or e4m3, or from bf16 to e4m3 or e5m2. `gate` and `column_sums` are for gradients,
/// which keep their type or go to e5m2.
struct Cast {
  Array from;  ///< Aligned to 32 bytes if its pitch is a multiple of 8, and else to its elements.
  /// The way back through a ReLU: where this is not above zero, `from` counts as zero. It is of
  /// e4m3 on the way to e5m2, and otherwise of `from`'s type.
  Array gate;
  Array plain;  ///< May be `from` itself. It or `transposed` may be absent.
  /// Its columns may be `from`'s rows filled up to a multiple of 16. The rest become zero.
  Array transposed;
  TensorScale* scale = nullptr;  ///< Only for FP8, which saturates. Gets `seen`.
  float* column_sums = nullptr;  ///< Of the values as they are stored. May be null.
  bool adds = false;             ///< To what `column_sums` holds.
  StepState* state = nullptr;    ///< Gets `overflow` if a value was not finite to begin with.

  [[nodiscard]] constexpr Type type() const {
    return plain.exists() ? plain.type : transposed.type;
  }
};

/// Softmax cross-entropy, and the way back through the output layer and the ReLU before it, all
/// summed in FP32. It takes the images from `first` on of a batch. Unless that is 0, it adds to the
/// loss and to the gradients of the weights and biases.
struct Head {
  Array activations;  ///< [images, hidden] of f32, f16 or bf16, after the ReLU.
  int classes = 0;    ///< At most kMostClasses.
  std::int64_t batch = 0;
  std::int64_t first = 0;
  const float* w = nullptr;       ///< [classes, hidden]
  const float* logits = nullptr;  ///< [images, classes]
  /// Of the whole batch, from 0. An image of label −1 is no part of the mean.
  const std::int32_t* labels = nullptr;
  float* logit_gradient = nullptr;  ///< [images, kMostClasses], zero past the last class.
  void* hidden_gradient = nullptr;  ///< Lies as `activations` does.
  float* hidden_sums = nullptr;     ///< Of its columns, as they are stored. May be null.
  float* w_gradient = nullptr;
  float* b_gradient = nullptr;
  /// Gets `loss`, and `overflow` if that or a stored `hidden_gradient` is not finite. Sums in FP32
  /// of finite FP16 numbers cannot overflow, so this covers the weights' gradients too.
  StepState* state = nullptr;
};

/// Adam on a layer's weights with a GEMM's product as their gradient, which is never stored. It is
/// rounded to bf16 on its way.
struct FusedUpdate {
  Problem gradient;  ///< In fp16, bf16 or fp8-e5m2, with no epilogue.
  Operands operands;
  Parameter weights;  ///< Any copy has the operands' type.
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
  Work (*rescale)(const Rescale&, Device&) = nullptr;
  /// Both are null if the back end has no fused update.
  Refusal (*refuses_fused)(const Problem& gradient, const DeviceInfo&) = nullptr;
  LabelledWork (*fused_update)(const FusedUpdate&, Device&) = nullptr;
};

/// Throws DeviceError if this build has none for the back end.
const StepOps& step_ops(Backend backend);

/// A back end's file defines one of these at namespace scope.
struct StepOpsRegistration {
  explicit StepOpsRegistration(const StepOps& ops) noexcept;
};

}  // namespace gemmscope
