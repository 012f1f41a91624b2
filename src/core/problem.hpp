#pragma once

#include <cstdint>

#include "core/precision.hpp"

namespace gemmscope {

/// No side of a problem is longer, so that a row or column index fits an int with room for a tile.
inline constexpr std::int64_t kLongestSide = std::int64_t{1} << 30;

/// What happens to a finished sum before it is stored.
enum class Epilogue : std::uint8_t { none, bias, bias_relu };

/// Y[m, n] = epilogue(X[m, k] · W[n, k]ᵀ), all dense and row-major.
struct Problem {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  const Precision* precision = nullptr;
  Type output = Type::f32;
  Epilogue epilogue = Epilogue::none;

  [[nodiscard]] double flops() const;
  /// The bytes that must move if each operand is read once and Y is written once.
  [[nodiscard]] double least_bytes() const;

  bool operator==(const Problem&) const = default;
};

/// Where one call's data lies in device memory. Each pointer is aligned to 256 bytes.
struct Operands {
  const void* x = nullptr;
  const void* w = nullptr;
  const float* bias = nullptr;  ///< n values that the output type holds exactly; null if unused.
  void* y = nullptr;
};

/// Two layers: the first one's Y is the second one's X.
struct MlpProblem {
  Problem hidden;
  Problem logits;
};

/// One call of an MLP. `hidden.y` equals `logits.x`; a fused kernel leaves that memory alone.
struct MlpOperands {
  Operands hidden;
  Operands logits;
};

}  // namespace gemmscope
