#pragma once

#include <gtest/gtest.h>

#include "cases/solve/generate.hpp"
#include "core/errors.hpp"
#include "support/devices.hpp"

namespace gemmscope::test {

/// A test that runs on each device that there is.
class SolverFixture : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    const RealDevice& real = real_device(GetParam());
    if (!real.device) GTEST_SKIP() << real.why_absent;
    try {
      ops().make_factor(Type::f64, 1, 1, device());
    } catch (const Unsupported& reason) {
      GTEST_SKIP() << reason.what();
    }
  }

  static Device& device() { return *real_device(GetParam()).device; }
  static const SolverOps& ops() { return solver_ops(GetParam()); }
  static std::vector<Type> low_types() { return ops().types(device().info()); }
  static std::vector<Type> all_types() {
    std::vector<Type> types = low_types();
    types.push_back(Type::f64);
    return types;
  }

  /// A dense matrix with these eigenvalues, on the host.
  static Vector matrix_with(const Vector& spectrum) {
    return spectral_system(device(), spectrum, 1, 7).a.values();
  }
};

inline auto both_backends() { return testing::Values(Backend::cpu, Backend::cuda); }

inline std::string backend_title(const testing::TestParamInfo<Backend>& info) {
  return info.param == Backend::cpu ? "cpu" : "cuda";
}

/// A · x for each vector of x, summed in extended precision.
inline Vector product(const Vector& a, const Vector& x, std::size_t n) {
  Vector y(x.size());
  for (std::size_t place = 0; place < y.size(); ++place) {
    const double* row = &a[place % n * n];
    const double* vector = &x[place / n * n];
    long double sum = 0;
    for (std::size_t j = 0; j < n; ++j) sum += static_cast<long double>(row[j]) * vector[j];
    y[place] = static_cast<double>(sum);
  }
  return y;
}

/// ‖got − wanted‖∞ / ‖wanted‖∞
inline double distance(Vector got, const Vector& wanted) {
  for (std::size_t i = 0; i < wanted.size(); ++i) got.at(i) -= wanted[i];
  return largest(got) / largest(wanted);
}

}  // namespace gemmscope::test
