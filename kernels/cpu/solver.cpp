// The solver's passes over A on the CPU. With few vectors each is bound by memory.

#include "kernels/cpu/solver.hpp"

#include <algorithm>
#include <cmath>

namespace gemmscope::cpu {
namespace {

std::vector<Type> types(const DeviceInfo& device) {
  if (std::ranges::count(device.units, Unit::tensor_bf16) > 0) {
    return {Type::bf16, Type::f16, Type::f32};
  }
  return {Type::f32, Type::f16, Type::bf16};
}

std::unique_ptr<Factor> make_factor(Type type, std::int64_t n, std::int64_t count, Device& device) {
  return type == Type::f64 ? make_lapack_factor(n, device)
                           : make_blocked_factor(type, n, count, device);
}

void diagonal(const SystemMatrix& a, double* to, Device& /*device*/) {
  for (std::int64_t i = 0; i < a.n; ++i) to[i] = a.data[i * a.n + i];
}

/// y = f(A) · x. A few rows stay in the cache while all the vectors pass.
template <typename Function>
void multiply_with(const SystemMatrix& a, const double* x, double* y, std::int64_t count,
                   Function f) {
  constexpr std::int64_t kRows = 4;
  const std::int64_t n = a.n;
  in_parallel(n, n * count, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin; first < end; first += kRows) {
      for (std::int64_t v = 0; v < count; ++v) {
        for (std::int64_t i = first; i < std::min(first + kRows, end); ++i) {
          const double* row = a.data + i * n;
          const double* vector = x + v * n;
          y[v * n + i] = sum_of<double>(n, [=](std::int64_t j) { return f(row[j]) * vector[j]; });
        }
      }
    }
  });
}

void multiply(const SystemMatrix& a, const double* x, double* y, std::int64_t count,
              Device& /*device*/) {
  multiply_with(a, x, y, count, std::identity());
}

void multiply_magnitudes(const SystemMatrix& a, const double* x, double* y, Device& /*device*/) {
  multiply_with(a, x, y, 2, [](double value) { return std::abs(value); });
}

template <typename Formula>
void fill(const Formula& formula, double* a, Device& /*device*/) {
  const std::int64_t n = formula.n;
  in_parallel(n, n, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      for (std::int64_t j = 0; j < n; ++j) a[i * n + j] = formula(i, j);
    }
  });
}

constexpr SolverOps kOps{.backend = Backend::cpu,
                         .vendor = "lapack",
                         .types = types,
                         .make_factor = make_factor,
                         .diagonal = diagonal,
                         .multiply = multiply,
                         .multiply_magnitudes = multiply_magnitudes,
                         .fill_spectral = fill<SpectralFormula>,
                         .fill_matern = fill<MaternFormula>};

const SolverOpsRegistration kRegistration(kOps);

}  // namespace
}  // namespace gemmscope::cpu
