#pragma once

// Seeded random cases. The standard library's distributions are not used, since they differ among
// its implementations and a seed must name the same case everywhere.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <vector>

#include "core/numeric/hash.hpp"

namespace gemmscope::test {

class Draws {
 public:
  explicit Draws(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t bits() { return split_mix(seed_, count_++); }
  bool coin() { return bits() % 2 == 0; }

  /// Both ends are included.
  int between(int low, int high) {
    return low + static_cast<int>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }

  /// From 1 to 2 to this power, with short numbers as likely as long ones.
  std::int64_t size(int power) { return between(1, 1 << between(0, power)); }

  /// Positive, with all 53 bits in use, and within 2 to plus or minus this power.
  double amount(int power) {
    const double fraction = 1 + std::ldexp(static_cast<double>(bits() >> 12U), -52);
    return std::ldexp(fraction, between(-power, power - 1));
  }

  /// Any pattern of bits that is a finite number.
  float finite_float() {
    const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(bits()));
    return std::isfinite(value) ? value : 0;
  }

  template <typename Range>
  auto among(const Range& choices) {
    return *std::next(std::begin(choices), between(0, static_cast<int>(std::size(choices)) - 1));
  }
  template <typename T>
  T among(std::initializer_list<T> choices) {
    return among<std::initializer_list<T>>(choices);
  }

  /// UTF-8 that needs every kind of escape, and may be empty.
  std::string text() {
    std::string text;
    for (int i = between(0, 8); i > 0; --i) {
      text += among({"a", "7", " ", "\"", "\\", "\n", "\x01", ",", "{", "]", "é", "😀", "NaN"});
    }
    return text;
  }

  template <typename Draw>
  auto several(std::int64_t count, const Draw& draw) {
    std::vector<decltype(draw())> values(static_cast<std::size_t>(count));
    for (auto& value : values) value = draw();
    return values;
  }

 private:
  std::uint64_t seed_;
  std::uint64_t count_ = 0;
};

/// Calls `check(draws)` for each of so many seeds, and stops at the first that fails.
template <typename Check>
void for_seeds(std::uint64_t count, const Check& check) {
  for (std::uint64_t seed = 1; seed <= count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Draws draws(seed);
    check(draws);
  }
}

}  // namespace gemmscope::test
