#pragma once

// The solver's passes that take each element by itself.

#include "core/ops/solver_ops.hpp"

namespace gemmscope::gpu {

/// The M of Factor. Past row n it goes on as an identity.
struct ShiftedMatrix {
  SystemMatrix a;
  const double* scale = nullptr;
  double shift = 0;
};

/// A dense piece of M from (`first`, `first`) on, less `weight` times what the piece held.
template <typename Real>
struct Panel {
  Real* data = nullptr;
  std::int64_t first = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  Real weight = 0;             ///< If 0, it is not read.
  const Real* more = nullptr;  ///< If not null, this is added to what it held.
};

template <typename Real>
void load_panel(const ShiftedMatrix& m, const Panel<Real>& panel, Stream stream);

/// Numbers times `gain`, each as a 16-bit head and the 16-bit tail that its rounding lost.
struct HeadsAndTails {
  const float* from = nullptr;
  std::int64_t pitch = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  float gain = 1;
};

/// A row becomes its heads, its tails and its heads again.
void store_halves(void* to, Type type, const HeadsAndTails& halves, Stream stream);

/// Copies `count` vectors to others of another length, cutting them or adding zeros.
template <typename To, typename From>
void resize_vectors(To* to, std::int64_t to_length, const From* from, std::int64_t from_length,
                    std::int64_t count, Stream stream);

void copy_diagonal(const SystemMatrix& a, double* diagonal, Device& device);

template <typename Formula>
void fill_matrix(const Formula& formula, double* a, Device& device);

}  // namespace gemmscope::gpu
