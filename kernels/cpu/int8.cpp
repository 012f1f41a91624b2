// The two passes around oneDNN's int8 product, both of which are timed.
//
// VNNI multiplies unsigned bytes by signed ones. Given a signed X, oneDNN 2.6 corrects for that in
// FP32, which rounds sums beyond 2^24. So the first pass adds 128 to X, and the second takes it out
// again in integers, and applies the scales and the epilogue if real values are wanted.

#include "kernels/cpu/int8.hpp"

#include <algorithm>
#include <array>

#include "core/numeric/numbers.hpp"
#include "core/parallel.hpp"
#include "cpu/threads.hpp"

namespace gemmscope {
namespace {

constexpr std::int64_t kOffset = 128;

void make_unsigned(std::uint8_t* to, const std::uint8_t* from, std::size_t count) {
  constexpr std::size_t kLeastShared = std::size_t{1} << 19U;
  cpu::share_out(count, kLeastShared, [=](std::size_t begin, std::size_t end) {
    std::transform(from + begin, from + end, to + begin,
                   [](std::uint8_t code) { return static_cast<std::uint8_t>(code + kOffset); });
  });
}

void finish_row(const Problem& problem, const Operands& data, const std::int32_t* sums,
                std::size_t row) {
  const auto n = static_cast<std::size_t>(problem.n);
  const Scales& scales = data.scales;
  const std::int64_t offset = kOffset + (problem.y.type == Type::i32 ? 0 : scales.x_zero[row]);
  // A sum that has wrapped around comes back with this.
  const auto sum_at = [&](std::size_t column) {
    return static_cast<std::int32_t>(sums[(row * n) + column] - (offset * scales.w_sum[column]));
  };
  if (problem.y.type == Type::i32) {
    auto* y = static_cast<std::int32_t*>(data.y) + (row * n);
    for (std::size_t column = 0; column < n; ++column) y[column] = sum_at(column);
    return;
  }
  std::array<float, 256> piece{};
  for (std::size_t first = 0; first < n; first += piece.size()) {
    const std::span values(piece.data(), std::min(piece.size(), n - first));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t column = first + i;
      float value = static_cast<float>(sum_at(column)) * scales.w[column] * scales.x[row];
      if (problem.epilogue.bias) value += data.bias[column];
      values[i] = activate(problem.epilogue.activation, value);
    }
    const std::size_t place = ((row * n) + first) * size_of(problem.y.type);
    encode(values, problem.y.type, static_cast<std::byte*>(data.y) + place);
  }
}

}  // namespace

Config signed_int8(Config sums, const Problem& problem, Device& device) {
  constexpr std::size_t kLeastShared = std::size_t{1} << 15U;
  const auto m = static_cast<std::size_t>(problem.rows());
  const auto n = static_cast<std::size_t>(problem.n);
  const auto k = static_cast<std::size_t>(problem.k);
  sums.prepare = [=, prepare = sums.prepare, &device]() -> Launch {
    const Buffer x = device.allocate(m * k);
    const Buffer y = device.allocate(m * n * sizeof(std::int32_t));
    return [=, launch = prepare()](const Operands& data, Stream stream) {
      make_unsigned(reinterpret_cast<std::uint8_t*>(x.get()),
                    static_cast<const std::uint8_t*>(data.x), m * k);
      launch({.x = x.get(), .w = data.w, .y = y.get(), .packed = data.packed}, stream);
      cpu::share_out(m, ceil_div(kLeastShared, n), [&](std::size_t begin, std::size_t end) {
        for (std::size_t row = begin; row < end; ++row) {
          finish_row(problem, data, reinterpret_cast<const std::int32_t*>(y.get()), row);
        }
      });
    };
  };
  return sums;
}

}  // namespace gemmscope
