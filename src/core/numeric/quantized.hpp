#pragma once

// A matrix of narrow numbers with its scales, as a Device is told of it.

#include <cstdint>

#include "core/numeric/precision.hpp"

namespace gemmscope {

/// The values that a scale must cover. It always holds zero, so that zero is stored exactly.
struct Interval {
  float low = 0;
  float high = 0;

  /// NaN is passed over.
  constexpr void widen(float value) {
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
};

/// real = step · (stored − zero).
struct Scale {
  float step = 1;
  std::int32_t zero = 0;
};

/// The values that a step may take. It is handed over as a float in each case.
enum class ScaleFormat : std::uint8_t {
  f32,
  e8m0,  ///< A power of two.
  e4m3,  ///< Times ScaleRule::outer.
};

/// How a Scale follows from an Interval.
struct ScaleRule {
  ScaleFormat format = ScaleFormat::f32;
  bool zero_point = false;
  float outer = 1;
};

/// Dense and row-major in device memory, a byte to each number.
struct Quantized {
  void* data = nullptr;
  Type type = Type::i8;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t span = 0;   ///< The columns that share a scale. A row's last span may be short.
  float* steps = nullptr;  ///< `rows` by `spans()`.
  std::int32_t* zeros = nullptr;  ///< The same, or null if there is no zero point.

  [[nodiscard]] constexpr std::int64_t spans() const { return (columns + span - 1) / span; }

  /// Where a span lies among all the numbers.
  struct Stretch {
    std::int64_t first;
    std::int64_t count;
  };
  [[nodiscard]] constexpr Stretch stretch(std::int64_t index) const {
    const std::int64_t column = index % spans() * span;
    return {(index / spans() * columns) + column,
            columns - column < span ? columns - column : span};
  }

  [[nodiscard]] constexpr Scale scale(std::int64_t index) const {
    return {steps == nullptr ? 1 : steps[index], zeros == nullptr ? 0 : zeros[index]};
  }
  constexpr void set_scale(std::int64_t index, Scale scale) const {
    steps[index] = scale.step;
    if (zeros != nullptr) zeros[index] = scale.zero;
  }
};

/// The values that a type keeps, give or take its rounding.
struct Limits {
  float low = 0;
  float high = 0;
  float tiny = 0;  ///< The largest size that rounds to zero.

  /// The same for the real values of stored numbers.
  [[nodiscard]] constexpr Limits under(Scale scale) const {
    const auto zero = static_cast<float>(scale.zero);
    return {(low - zero) * scale.step, (high - zero) * scale.step, tiny * scale.step};
  }
  [[nodiscard]] constexpr bool excludes(float value) const { return value < low || value > high; }
  [[nodiscard]] constexpr bool flushes(float value) const {
    return value != 0 && value >= -tiny && value <= tiny;
  }
};

/// How many values are outside their Limits.
struct Outliers {
  std::int64_t large = 0;
  std::int64_t small = 0;
};

}  // namespace gemmscope
