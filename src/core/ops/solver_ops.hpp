#pragma once

// All that the solver asks of a device: whatever takes O(n²) steps or more. Every pointer is to
// device memory, aligned to 256 bytes. `count` vectors lie one after the other, n numbers each,
// with no gap. Work goes to Device::stream, and only `factorize` has to wait for it. No result
// depends on the order in which threads happen to run.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/device.hpp"
#include "core/ops/solver_formulas.hpp"

namespace gemmscope {

/// Dense, row-major, finite and never modified.
struct SystemMatrix {
  const double* data = nullptr;
  std::int64_t n = 0;
  /// It equals its transpose to the bit, so one triangle tells all. Else it only nearly does.
  bool mirrored = true;
};

/// The scaled matrix has a diagonal under 4, so no element of its factor is much over 2. Times this
/// they fill FP16's range.
inline constexpr float kFp16Gain = 8192;

/// The Cholesky factor L of M = S · A · S + shift · diag(S · A · S), where S is diagonal. It owns
/// all its memory from the start, and serves any number of matrices of its size in turn.
///
/// In f64 it is the vendor's potrf and potrs. In f16, bf16 and f32 it is left-looking: a block
/// column is M's less one GEMM, with FP32 sums, of the columns of L that are already rounded. Its
/// diagonal block is factored in FP32, and may be kept so. The rest is solved against that block
/// and kept only in the factor's type.
///
/// One exception: the updates need L's first few hundred columns to about FP32's accuracy, from a
/// copy in FP32 or as two 16-bit halves. With those rounded too, a Gaussian process of 8192 points
/// breaks down in FP16. `apply` may use them rounded.
class Factor {
 public:
  Factor() = default;
  Factor(const Factor&) = delete;
  Factor& operator=(const Factor&) = delete;
  virtual ~Factor() = default;

  /// Says what M is; either triangle of A may be read. In f64 this makes the copy that potrf
  /// overwrites, and otherwise it need only keep its arguments, which outlive `factorize`.
  ///
  /// `scale` has S's n powers of two. Below f64 they bring the diagonal into [1, 4). Only
  /// (a · scale[i]) · scale[j], in FP64 and in that order, is sure to stay in range.
  virtual void load(const SystemMatrix& a, const double* scale, double shift) = 0;
  /// Once after each `load`. Gives the first row, from 0, whose pivot is not above 0 or is NaN, and
  /// then there is no factor to apply.
  virtual std::optional<std::int64_t> factorize() = 0;
  /// Replaces each vector v by (L · Lᵀ)⁻¹ · v. Below f64 it may work in FP32: no element of v is
  /// over 1, and the largest is near it unless all are 0.
  virtual void apply(double* vectors, std::int64_t count) = 0;

  /// The device memory that it holds.
  [[nodiscard]] virtual std::size_t bytes() const = 0;
  /// What does the work, in a few words, such as "wgmma, blocks of 1024".
  [[nodiscard]] virtual std::string label() const = 0;
};

inline constexpr int kMirroredVectors = 2;

/// y = A · x or |A| · x for at most kMirroredVectors, from one triangle of a mirrored matrix.
struct MirroredProduct {
  std::size_t bytes = 0;  ///< The workspace that `run` owns.
  std::function<void(const double* a, const double* x, double* y, int count, bool magnitudes)> run;
};

/// One back end's operations.
struct SolverOps {
  Backend backend = Backend::cpu;
  std::string_view vendor;  ///< The f64 factor's name in results: "cusolver" or "lapack".
  /// Those of f16, bf16 and f32 that it can factor in, the default first. f32 is among them.
  std::vector<Type> (*types)(const DeviceInfo&) = nullptr;
  /// For one of those types or f64, to be applied to at most `count` vectors at once. It is not
  /// timed, unless a solve steps up to it. May throw OutOfMemory or Unsupported.
  std::unique_ptr<Factor> (*make_factor)(Type type, std::int64_t n, std::int64_t count,
                                         Device&) = nullptr;

  void (*diagonal)(const SystemMatrix& a, double* diagonal, Device&) = nullptr;
  /// y = A · x in FP64, for `count` vectors. One right-hand side makes 1 or 2 of them.
  void (*multiply)(const SystemMatrix& a, const double* x, double* y, std::int64_t count,
                   Device&) = nullptr;
  /// y = |A| · x in FP64, for two vectors: the norms of A and of S · A · S in one pass.
  void (*multiply_magnitudes)(const SystemMatrix& a, const double* x, double* y, Device&) = nullptr;
  /// Null if those two are as fast.
  MirroredProduct (*prepare_mirrored)(std::int64_t n, Device&) = nullptr;

  /// Each sets a[i · n + j] = formula(i, j).
  void (*fill_spectral)(const SpectralFormula& formula, double* a, Device&) = nullptr;
  void (*fill_matern)(const MaternFormula& formula, double* a, Device&) = nullptr;
};

/// Throws DeviceError if this build has none for the back end.
const SolverOps& solver_ops(Backend backend);

/// A back end's file defines one of these at namespace scope.
struct SolverOpsRegistration {
  explicit SolverOpsRegistration(const SolverOps& ops) noexcept;
};

}  // namespace gemmscope
