#pragma once

#include <cstdint>

#include "core/precision.hpp"
#include "core/shape.hpp"

namespace gemmscope {

/// No side of a problem is longer, so that a row or column index fits an int with room for a tile.
inline constexpr std::int64_t kLongestSide = std::int64_t{1} << 30;

/// What happens to a finished sum before it is stored.
enum class Epilogue : std::uint8_t { none, bias, bias_relu };

/// Which weights share a scale: all, those of one row of W, or kGroupColumns of a row.
enum class Scaling : std::uint8_t { tensor, channel, group };

inline constexpr int kGroupColumns = 128;

/// Y[m, n] = epilogue(X[m, k] · W[n, k]ᵀ), all dense and row-major, `batch` times over.
struct Problem {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  const Precision* precision = nullptr;
  Type output = Type::f32;
  Epilogue epilogue = Epilogue::none;
  Scaling scaling = Scaling::tensor;
  bool row_scales = false;  ///< Each row of X has a scale and a zero point of its own.
  bool fast_accum = false;  ///< FP8 sums are never promoted to FP32.
  std::int64_t batch = 1;   ///< Each product has an X, a W and a Y of its own, but the same scales.
  Layout layout = Layout::nt;
  /// If not 0, X and W are the first k columns of matrices with this many. The problem is plain,
  /// its rows are multiples of 16 bytes, and its kernel `takes_pitch`.
  std::int64_t pitch = 0;
  /// W and the bias change between calls, so nothing may be copied from them ahead of time. Only
  /// for fp32, fp32-split, tf32, fp16 and bf16.
  bool live = false;
  bool shares_workspace = false;  ///< With other such launches, so all must keep to one stream.

  /// One product, laid out as in a linear layer.
  [[nodiscard]] bool is_plain() const { return batch == 1 && layout == Layout::nt; }
  /// The rows of all Ys together.
  [[nodiscard]] std::int64_t rows() const { return batch * m; }
  /// The plain product that has as many rows.
  [[nodiscard]] Problem flat() const;
  /// The scales in a row of W.
  [[nodiscard]] std::int64_t groups() const {
    return scaling == Scaling::group ? (k + kGroupColumns - 1) / kGroupColumns : 1;
  }
  [[nodiscard]] double flops() const;
  /// The bytes that must move if each operand is read once and Y is written once.
  [[nodiscard]] double least_bytes() const;

  bool operator==(const Problem&) const = default;
};

/// What a quantized operand stands for:
///
///     X[i, p] = x[i] · (stored − x_zero[i])        W[j, p] = w[j, group of p] · stored
///
/// Each array has all its elements even where they are equal, and is null if the precision does
/// not use it. An int32 Y holds the plain sums of stored numbers; any other Y holds real values.
struct Scales {
  const float* x = nullptr;              ///< m
  const std::int32_t* x_zero = nullptr;  ///< m, in int8.
  const float* w = nullptr;              ///< n by Problem::groups()
  const std::int32_t* w_sum = nullptr;   ///< n, in int8: each row's stored numbers, added up.
};

/// Where one call's data lies in device memory. Each pointer is aligned to 256 bytes.
struct Operands {
  const void* x = nullptr;
  const void* w = nullptr;
  const float* bias = nullptr;  ///< n values that the output type holds exactly; null if unused.
  void* y = nullptr;
  Scales scales;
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
