#include "calibration/config_timer.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/common/divisor.hpp"
#include "measure/bursts.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope::test {
namespace {

constexpr std::int64_t kSide = 4096;
constexpr std::int64_t kSquare = kSide * kSide;

/// `copies` of a square of numbers, one after another.
Buffer repeated(Device& device, const Buffer& square, Type type, std::int64_t copies) {
  const std::size_t bytes = kSquare * size_of(type);
  Buffer all = device.allocate(copies * bytes);
  for (std::int64_t i = 0; i < copies; ++i)
    device.copy(all.get() + (i * bytes), square.get(), bytes);
  device.synchronize();
  return all;
}

std::int64_t bytes_of(const Storage& storage, const Operand& operand) {
  constexpr std::int64_t kAlignment = 1024;
  const auto bytes = storage.span() * static_cast<std::int64_t>(size_of(operand.type));
  return gpu::ceil_div(bytes, kAlignment) * kAlignment;
}

}  // namespace

ConfigTimer::ConfigTimer(Device& device) : device_(&device), y_(device.allocate(64 * kSquare)) {
  constexpr std::int64_t kCopies = 72;
  const Buffer normal = make_layer(device, kSide, kSide, Fill::normal, 1).w.data;
  const Buffer square = device.allocate(kSquare * sizeof(float));
  device.convert(square.get(), Type::bf16, normal.get(), Type::f32, kSquare);
  wide_ = repeated(device, square, Type::bf16, kCopies);
  const Buffer steps = device.allocate(kSide * sizeof(float));
  device.quantize(
      {square.get(), Type::e4m3, kSide, kSide, kSide, reinterpret_cast<float*>(steps.get())},
      normal.get(), Type::f32, ScaleRule{});
  narrow_ = repeated(device, square, Type::e4m3, kCopies);
  device.upload(square.get(), std::vector(kSquare, 1.0F).data(), kSquare * sizeof(float));
  ones_ = repeated(device, square, Type::f32, 2);
}

void ConfigTimer::choose(const Problem& problem) {
  std::vector<std::int32_t> ends(problem.experts);
  std::partial_sum(problem.routing.begin(), problem.routing.end(), ends.begin());
  offsets_ = device_->allocate(std::span(ends).size_bytes());
  device_->upload(offsets_.get(), ends.data(), std::span(ends).size_bytes());

  const Gemm gemm = problem.gemm();
  const std::int64_t x_bytes = bytes_of(gemm.x_storage(), problem.x);
  const std::int64_t both = x_bytes + bytes_of(gemm.w_storage(), problem.w);
  const auto pool_of = [&](const Operand& operand) {
    return (size_of(operand.type) == 1 ? narrow_ : wide_).get();
  };
  const auto* ones = reinterpret_cast<const float*>(ones_.get());
  const auto* integers = reinterpret_cast<const std::int32_t*>(ones_.get());
  const Precision& precision = *problem.precision;
  const double work =
      std::max(problem.least_bytes(), static_cast<double>(both) / 2) + (problem.flops() / 200);
  ring_.clear();
  packed_.clear();
  for (std::int64_t i = 0; static_cast<double>(i) < std::clamp(4e8 / work, 1.0, 8.0); ++i) {
    std::byte* y = y_.get() + (i * bytes_of(gemm.y_storage(), problem.y));
    ring_.push_back({.x = pool_of(problem.x) + (i * both),
                     .w = pool_of(problem.w) + (i * both) + x_bytes,
                     .bias = ones,
                     .y = y,
                     .scales = {.x = precision.scales_x() ? ones : nullptr,
                                .x_zero = integers,
                                .w = precision.scales_w() ? ones : nullptr,
                                .w_sum = integers},
                     .c = y,
                     .offsets = reinterpret_cast<const std::int32_t*>(offsets_.get())});
  }
}

double ConfigTimer::microseconds_of(const Config& config) {
  while (config.pack && packed_.size() < ring_.size()) {
    Operands& operands = ring_[packed_.size()];
    operands.packed = packed_.emplace_back(config.pack(operands)).data.get();
  }
  const int calls = static_cast<int>(ring_.size());
  const Burst burst = device_->record(
      [this, launch = config.prepare()](int index, Stream stream) { launch(ring_[index], stream); },
      calls, {.cold = true, .spaced = true, .graph = config.capturable});
  std::array<double, 3> seconds{};
  std::ranges::generate(seconds, burst);
  std::ranges::sort(seconds);
  // Or the power limit would slow some configurations and not others.
  rest_after(*device_, seconds[0] + seconds[1] + seconds[2]);
  return 1e6 * seconds[1] / calls;
}

}  // namespace gemmscope::test
