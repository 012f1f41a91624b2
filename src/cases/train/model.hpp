#pragma once

// The device memory of a network in training. Steps that run on different kernels can share it.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/ops/step_ops.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope {

/// The precisions that a step runs in, always on FP32 master weights.
inline constexpr std::array<std::string_view, 4> kStepPrecisions{"fp32", "tf32", "fp16", "bf16"};

/// Throws InputError unless `name` is one of those.
const Precision& step_precision(std::string_view name);

struct StepShape {
  std::int64_t batch = 0;
  std::int64_t features = 0;
  std::int64_t hidden = 0;
  int classes = 0;

  /// The batch, filled up so that a row along it is a multiple of 16 bytes.
  [[nodiscard]] std::int64_t padded() const { return (batch + 7) / 8 * 8; }
};

/// Of activations, their gradients and the weights that the forward pass reads. A tf32 kernel is
/// given plain FP32.
Type working_type(const Precision& precision);

/// The arrays that only some kernels need.
struct Extras {
  bool w1_gradient = true;
  bool x_transposed = true;
};

/// All that a step holds, with its FP32 batch and without its kernels' own workspace.
double step_bytes(const StepShape& shape, const Precision& precision, Extras extras);

class Model {
 public:
  /// Throws OutOfMemory, as do `w1_gradient` and `x_transposed`.
  Model(Device& device, const StepShape& shape, const Precision& precision);

  /// Takes these two layers' weights, with zero moments and no steps made. All that a step writes
  /// becomes NaN, so that nothing is left of an earlier one.
  void restart(std::span<const Layer> layers);

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] const StepShape& shape() const { return shape_; }
  [[nodiscard]] const Precision& precision() const { return *precision_; }
  [[nodiscard]] Type type() const { return working_type(*precision_); }
  [[nodiscard]] bool scales_loss() const { return type() == Type::f16; }
  /// Allocated so far.
  [[nodiscard]] std::size_t bytes() const;

  [[nodiscard]] StepState read_state() const;
  void write_state(const StepState& next) const;
  void write_labels(std::span<const std::int32_t> next) const;

  /// Each is allocated when it is first asked for.
  float* w1_gradient();
  void* x_transposed();

  Parameter w1;
  Parameter b1;
  Parameter w2;
  Parameter b2;
  float* b1_gradient = nullptr;
  float* w2_gradient = nullptr;
  float* b2_gradient = nullptr;
  void* x_rounded = nullptr;  ///< Null if the batch is read as it is.
  void* activations = nullptr;
  float* logits = nullptr;
  void* hidden_gradient = nullptr;
  std::int32_t* labels = nullptr;
  StepState* state = nullptr;

 private:
  void* allocate(std::size_t count, Type type);
  float* floats(std::size_t count);
  Parameter parameter(std::size_t count, bool copied);

  Device* device_;
  StepShape shape_;
  const Precision* precision_;
  std::vector<std::pair<Buffer, std::size_t>> arrays_;
  float* w1_gradient_ = nullptr;
  void* x_transposed_ = nullptr;
};

}  // namespace gemmscope
