#pragma once

#include <cstdint>

#include "core/shape.hpp"

namespace gemmscope::sources {

/// The inverse of `is_x_transposed` and `is_w_transposed`.
constexpr Layout layout_of(bool x_transposed, bool w_transposed) {
  if (x_transposed) return w_transposed ? Layout::tn : Layout::tt;
  return w_transposed ? Layout::nn : Layout::nt;
}

/// BLAS's C[m, n] = op(A) · op(B) is column-major. Read as row-major that is Cᵀ = op(B)ᵀ · op(A)ᵀ,
/// so B is our X, A is our W, and m and n change places.
constexpr Gemm gemm_of_blas(Shape sizes, std::int64_t batch, bool a_transposed, bool b_transposed) {
  return {{sizes.n, sizes.m, sizes.k}, batch, layout_of(b_transposed, !a_transposed)};
}

}  // namespace gemmscope::sources
