// The GPU's SolverOps.

#include <algorithm>

#include "kernels/solver/dots.hpp"
#include "kernels/solver/elements.hpp"
#include "kernels/solver/factors.hpp"
#include "kernels/solver/mirrored.hpp"

namespace gemmscope::gpu {
namespace {

std::vector<Type> types(const DeviceInfo& gpu) {
  if (std::ranges::count(gpu.units, Unit::tensor_bf16) == 0) return {Type::f16, Type::f32};
  return {Type::f16, Type::bf16, Type::f32};
}

std::unique_ptr<Factor> make_factor(Type type, std::int64_t n, std::int64_t count, Device& device) {
  return type == Type::f64 ? make_cusolver_factor(n, device)
                           : make_narrow_factor(type, n, count, device);
}

Dots<double> product(const SystemMatrix& a, const double* x, double* y, std::int64_t count) {
  return {.matrix = a.data,
          .pitch = a.n,
          .rows = a.n,
          .length = a.n,
          .x = x,
          .y = y,
          .stride = a.n,
          .count = count};
}

void multiply_values(const SystemMatrix& a, const double* x, double* y, std::int64_t count,
                     Device& device) {
  multiply(product(a, x, y, count), /*magnitudes=*/false, device.stream());
}

void multiply_magnitudes(const SystemMatrix& a, const double* x, double* y, Device& device) {
  multiply(product(a, x, y, 2), /*magnitudes=*/true, device.stream());
}

const SolverOpsRegistration kRegistration({.backend = Backend::cuda,
                                           .vendor = "cusolver",
                                           .types = types,
                                           .make_factor = make_factor,
                                           .diagonal = copy_diagonal,
                                           .multiply = multiply_values,
                                           .multiply_magnitudes = multiply_magnitudes,
                                           .prepare_mirrored = prepare_mirrored,
                                           .fill_spectral = fill_matrix<SpectralFormula>,
                                           .fill_matern = fill_matrix<MaternFormula>});

}  // namespace
}  // namespace gemmscope::gpu
