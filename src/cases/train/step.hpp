#pragma once

// One training step of the MLP, on any device: cast, forward, loss, backward and Adam.

#include <array>
#include <string>
#include <vector>

#include "cases/train/method.hpp"

namespace gemmscope {

/// `backward` is the loss and every gradient but W1's. A fused step has no `gradient` of its own.
enum class Phase : std::uint8_t { cast, forward, backward, gradient, adam };

struct StepOptions {
  Adam adam;
  /// Times each GEMM's configurations and takes the fastest, which may differ from run to run. This
  /// uses the model's weights and labels, and leaves its other arrays in any state.
  bool race = false;
  /// int8 or w4a16: the forward pass sees that format's values, and gradients pass straight
  /// through.
  const Precision* simulated = nullptr;
};

class Step {
 public:
  /// `x` is the FP32 batch. It and `model` must outlive this. Throws Unsupported or OutOfMemory.
  Step(Model& model, const Method& method, const float* x, const StepOptions& options);

  /// Both only enqueue, and so can be recorded.
  void run(Stream stream) const;
  void run(Phase phase, Stream stream) const;
  [[nodiscard]] bool has(Phase phase) const { return !works(phase).empty(); }

  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] const Adam& adam() const { return options_.adam; }
  /// The configurations of layer 1, layer 2 and W1's gradient, with " + " between.
  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] const std::vector<Unit>& units() const { return units_; }
  /// The batch as the GEMMs read it, in the model's type.
  [[nodiscard]] const void* x() const { return x_; }
  /// The length of a row of the model's `hidden_gradient`.
  [[nodiscard]] std::int64_t padded() const { return problems_.gradient.k; }

 private:
  [[nodiscard]] const std::vector<Work>& works(Phase phase) const {
    return phases_.at(static_cast<std::size_t>(phase));
  }
  void add(Phase phase, Work work);
  void add_gemm(Phase phase, const Problem& problem, const Operands& operands);
  void note(const std::string& label, Unit unit);
  void* allocate_floats(std::int64_t count);
  const void* forward_weights(const Parameter& weights, const Problem& layer);

  void add_cast(const float* x);
  const float* add_forward();
  void add_backward(const float* w2);
  void add_update();

  Model* model_;
  Method method_;
  StepOptions options_;
  StepProblems problems_;
  const void* x_ = nullptr;
  std::array<std::vector<Work>, 5> phases_;
  std::vector<Buffer> owned_;
  std::string label_;
  std::vector<Unit> units_;
};

/// A quick figure for the device seconds of `work`, which must bear repeating.
double quick_seconds(Device& device, const Work& work);

}  // namespace gemmscope
