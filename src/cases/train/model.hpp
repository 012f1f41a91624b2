#pragma once

// The device memory of a network in training. Steps that run on different kernels can share it.

#include <cstdint>
#include <map>
#include <span>

#include "cases/train/arrays.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope {

class Model {
 public:
  /// Throws OutOfMemory, as does `arrays_with`.
  Model(Device& device, const StepShape& shape, const Precision& precision);

  /// Takes these layers' weights, with zero moments and no steps made. All that a step writes
  /// becomes NaN, so that nothing is left of an earlier one.
  void restart(std::span<const Layer> layers);

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] const StepShape& shape() const { return shape_; }
  [[nodiscard]] const Precision& precision() const { return *precision_; }
  [[nodiscard]] bool scales_loss() const { return precision_->operand == Type::f16; }
  /// Allocated so far.
  [[nodiscard]] std::size_t bytes() const;

  /// Those that every kernel needs.
  [[nodiscard]] const StepArrays& arrays() const { return arrays_; }
  /// The same ones and more, each of which is allocated when it is first asked for.
  StepArrays arrays_with(Extras extras);

  [[nodiscard]] StepState read_state() const;
  void write_state(const StepState& next) const;
  void write_labels(std::span<const std::int32_t> next) const;

 private:
  /// Once its values are there.
  void restart(const Parameter& parameter) const;

  Device* device_;
  StepShape shape_;
  const Precision* precision_;
  std::map<std::string, std::pair<Buffer, std::size_t>> memory_;
  StepArrays arrays_;
};

}  // namespace gemmscope
