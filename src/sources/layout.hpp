#pragma once

#include "core/shape.hpp"

namespace gemmscope::sources {

/// The inverse of `is_x_transposed` and `is_w_transposed`.
constexpr Layout layout_of(bool x_transposed, bool w_transposed) {
  if (x_transposed) return w_transposed ? Layout::tn : Layout::tt;
  return w_transposed ? Layout::nn : Layout::nt;
}

}  // namespace gemmscope::sources
