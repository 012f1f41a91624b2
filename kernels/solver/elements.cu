#include "kernels/common/format.cuh"
#include "kernels/common/simple.cuh"
#include "kernels/solver/elements.hpp"

namespace gemmscope::gpu {
namespace {

constexpr int kElementThreads = 128;
/// The rows that a thread takes, to have several loads under way.
constexpr int kElementRows = 8;

/// Stores what `value` gives for each row and column of a dense matrix.
template <typename To, typename Value>
__global__ void __launch_bounds__(kElementThreads)
    store_kernel(To* to, int rows, int columns, Value value) {
  const int across = ceil_div(columns, kElementThreads);
  const int top = block_index() / across * kElementRows;
  const int column = block_index() % across * kElementThreads + thread_index();
  await_previous_grid();
  if (column >= columns) return;
  To values[kElementRows];
#pragma unroll
  for (int r = 0; r < kElementRows; ++r)
    values[r] = static_cast<To>(value(min(top + r, rows - 1), column));
#pragma unroll
  for (int r = 0; r < kElementRows; ++r) {
    if (top + r < rows) to[std::int64_t{top + r} * columns + column] = values[r];
  }
}

template <typename To, typename Value>
void store_all(To* to, std::int64_t rows, std::int64_t columns, const Value& value, Stream stream) {
  const auto blocks =
      ceil_div<std::int64_t>(rows, kElementRows) * ceil_div<std::int64_t>(columns, kElementThreads);
  start_early(store_kernel<To, Value>, blocks, kElementThreads, stream, to, static_cast<int>(rows),
              static_cast<int>(columns), value);
}

template <typename Real>
struct PanelValue {
  ShiftedMatrix m;
  Panel<Real> panel;

  // It loads before it chooses, since a branch would make each row wait for the one above.
  __device__ double operator()(std::int64_t row, std::int64_t column) const {
    const std::int64_t i = min(panel.first + row, m.a.n - 1);
    const std::int64_t j = min(panel.first + column, m.a.n - 1);
    const std::int64_t at = row * panel.columns + column;
    const double held = panel.weight == 0 ? 0 : panel.data[at];
    const double more = panel.more == nullptr ? 0 : panel.more[at];
    const double scaled = m.a.data[i * m.a.n + j] * m.scale[i] * m.scale[j];
    const bool inside = panel.first + max(row, column) < m.a.n;
    const double on_diagonal = inside ? scaled + m.shift * scaled : 1;
    const double off_diagonal = inside ? scaled : 0;
    return (row == column ? on_diagonal : off_diagonal) - panel.weight * (held + more);
  }
};

template <typename Narrow>
struct HalfValue {
  HeadsAndTails halves;

  __device__ float operator()(std::int64_t row, int column) const {
    const int part = column / static_cast<int>(halves.columns);
    const float value =
        halves.gain * halves.from[row * halves.pitch + column - part * halves.columns];
    return part == 1 ? value - static_cast<float>(static_cast<Narrow>(value)) : value;
  }
};

template <typename From>
struct Strided {
  const From* data;
  std::int64_t row_step;
  std::int64_t column_step;
  std::int64_t columns;

  __device__ From operator()(std::int64_t row, std::int64_t column) const {
    return column < columns ? data[row * row_step + column * column_step] : 0;
  }
};

}  // namespace

template <typename Real>
void load_panel(const ShiftedMatrix& m, const Panel<Real>& panel, Stream stream) {
  store_all(panel.data, panel.rows, panel.columns, PanelValue<Real>{m, panel}, stream);
}

void store_halves(void* to, Type type, const HeadsAndTails& halves, Stream stream) {
  with_narrow_format(type, [&]<typename Format>(Format /*format*/) {
    using Narrow = Format::Narrow;
    store_all(static_cast<Narrow*>(to), halves.rows, 3 * halves.columns, HalfValue<Narrow>{halves},
              stream);
  });
}

template <typename To, typename From>
void resize_vectors(To* to, std::int64_t to_length, const From* from, std::int64_t from_length,
                    std::int64_t count, Stream stream) {
  store_all(to, count, to_length, Strided<From>{from, from_length, 1, from_length}, stream);
}

void copy_diagonal(const SystemMatrix& a, double* diagonal, Device& device) {
  store_all(diagonal, 1, a.n, Strided<double>{a.data, 0, a.n + 1, a.n}, device.stream());
}

template <typename Formula>
void fill_matrix(const Formula& formula, double* a, Device& device) {
  store_all(a, formula.n, formula.n, formula, device.stream());
}

template void load_panel(const ShiftedMatrix&, const Panel<float>&, Stream);
template void load_panel(const ShiftedMatrix&, const Panel<double>&, Stream);
template void resize_vectors(float*, std::int64_t, const double*, std::int64_t, std::int64_t,
                             Stream);
template void resize_vectors(double*, std::int64_t, const float*, std::int64_t, std::int64_t,
                             Stream);
template void fill_matrix(const SpectralFormula&, double*, Device&);
template void fill_matrix(const MaternFormula&, double*, Device&);

}  // namespace gemmscope::gpu
