#include "cases/train/model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

constexpr std::byte kNan{0xFF};

/// A gradient of the mean shrinks with the batch. This brings it to the middle of FP16's range.
float first_loss_scale(std::int64_t batch) {
  return 64 * static_cast<float>(std::bit_floor(std::min<std::uint64_t>(batch, 1024)));
}

}  // namespace

const Precision& step_precision(std::string_view name) {
  if (std::ranges::count(kStepPrecisions, name) > 0) return precision_named(name);
  throw InputError(fmt::format(
      "there is no training in '{}': choose from {}{}", name, fmt::join(kStepPrecisions, ", "),
      name == "int8" || name == "w4a16" ? "; to prepare for it, see --qat" : ""));
}

Type working_type(const Precision& precision) {
  return size_of(precision.operand) == 2 ? precision.operand : Type::f32;
}

double step_bytes(const StepShape& shape, const Precision& precision, Extras extras) {
  const auto size = static_cast<double>(size_of(working_type(precision)));
  const double copy = size == 4 ? 0 : size;
  const auto batch = static_cast<double>(shape.batch);
  const auto padded = static_cast<double>(shape.padded());
  const auto features = static_cast<double>(shape.features);
  const auto hidden = static_cast<double>(shape.hidden);
  // A value, two moments and a gradient are 16 bytes.
  const double parameters = (hidden * features * (copy + (extras.w1_gradient ? 16 : 12))) +
                            (hidden * shape.classes * (copy + 16)) +
                            ((hidden + shape.classes) * 16);
  const double x = features * ((batch * (4 + copy)) + (extras.x_transposed ? padded * size : 0));
  return parameters + x + (hidden * (batch + padded) * size) + (batch * (shape.classes + 1) * 4) +
         sizeof(StepState);
}

Model::Model(Device& device, const StepShape& shape, const Precision& precision)
    : device_(&device), shape_(shape), precision_(&precision) {
  const bool narrow = type() != Type::f32;
  w1 = parameter(elements(shape.hidden, shape.features), narrow);
  b1 = parameter(elements(shape.hidden, 1), false);
  w2 = parameter(elements(shape.classes, shape.hidden), narrow);
  b2 = parameter(elements(shape.classes, 1), false);
  b1_gradient = floats(b1.count);
  w2_gradient = floats(w2.count);
  b2_gradient = floats(b2.count);
  if (narrow) x_rounded = allocate(elements(shape.batch, shape.features), type());
  activations = allocate(elements(shape.batch, shape.hidden), type());
  logits = floats(elements(shape.batch, shape.classes));
  hidden_gradient = allocate(elements(shape.hidden, shape.padded()), type());
  labels = static_cast<std::int32_t*>(allocate(shape.batch, Type::i32));
  state = static_cast<StepState*>(allocate(sizeof(StepState), Type::i8));
}

void Model::restart(std::span<const Layer> layers) {
  for (const auto& [buffer, size] : arrays_) device_->fill(buffer.get(), kNan, size);
  const auto load = [&](const Parameter& to, const void* from, auto transfer) {
    const std::size_t size = to.count * sizeof(float);
    (device_->*transfer)(to.value, from, size);
    device_->fill(to.mean, std::byte{0}, size);
    device_->fill(to.square, std::byte{0}, size);
    if (to.copy) device_->convert(to.copy, to.copy_type, to.value, Type::f32, to.count);
  };
  load(w1, layers.front().w.data.get(), &Device::copy);
  load(b1, layers.front().bias.data(), &Device::upload);
  load(w2, layers.back().w.data.get(), &Device::copy);
  load(b2, layers.back().bias.data(), &Device::upload);
  write_state({.loss_scale = scales_loss() ? first_loss_scale(shape_.batch) : 1});
}

std::size_t Model::bytes() const {
  std::size_t total = 0;
  for (const auto& [buffer, size] : arrays_) total += size;
  return total;
}

StepState Model::read_state() const { return download_numbers(*device_, state, 1).front(); }

void Model::write_state(const StepState& next) const { device_->upload(state, &next, sizeof next); }

void Model::write_labels(std::span<const std::int32_t> next) const {
  device_->upload(labels, next.data(), next.size_bytes());
}

float* Model::w1_gradient() {
  if (w1_gradient_ == nullptr) w1_gradient_ = floats(w1.count);
  return w1_gradient_;
}

void* Model::x_transposed() {
  if (x_transposed_ == nullptr) {
    x_transposed_ = allocate(elements(shape_.features, shape_.padded()), type());
  }
  return x_transposed_;
}

void* Model::allocate(std::size_t count, Type type) {
  const std::size_t size = count * size_of(type);
  const Buffer& buffer = arrays_.emplace_back(device_->allocate(size), size).first;
  // The host's memory is only taken once it is written, and the next array must find it gone.
  device_->fill(buffer.get(), kNan, size);
  return buffer.get();
}

float* Model::floats(std::size_t count) { return static_cast<float*>(allocate(count, Type::f32)); }

Parameter Model::parameter(std::size_t count, bool copied) {
  Parameter made{static_cast<std::int64_t>(count), floats(count), floats(count), floats(count)};
  if (copied) {
    made.copy = allocate(count, type());
    made.copy_type = type();
  }
  return made;
}

}  // namespace gemmscope
