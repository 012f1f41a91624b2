// Seeded random problems for every kernel and precision. GEMMSCOPE_RANDOM_SHAPES is how many each
// pair gets. A vendor's wrong results are listed, and fail nothing.

#include <gtest/gtest.h>

#include <cmath>
#include <iostream>
#include <numeric>

#include "cases/gemm/candidate.hpp"
#include "cases/gemm/plan.hpp"
#include "cases/mlp/case.hpp"
#include "core/numeric/hash.hpp"
#include "os/os.hpp"
#include "support/devices.hpp"
#include "support/draws.hpp"
#include "support/examine.hpp"
#include "support/subjects.hpp"
#include "verify/reference.hpp"

namespace gemmscope::test {
namespace {

std::uint64_t seed_of(const std::string& name) {
  return std::accumulate(name.begin(), name.end(), std::uint64_t{0}, split_mix);
}

/// Every scale up to `most` is as likely, and half are multiples of 16, as fast paths need.
std::int64_t random_side(Draws& draws, double most) {
  const auto side = std::llround(std::pow(most, draws.between(0, 9'999) / 10'000.0));
  return draws.coin() ? side : (side + 15) / 16 * 16;
}

Shape random_shape(Draws& draws, double most_products) {
  while (true) {
    const Shape shape{random_side(draws, 3000), random_side(draws, 6000),
                      random_side(draws, 12'000)};
    const auto outputs = static_cast<double>(shape.m * shape.n);
    const auto inputs = static_cast<double>((shape.m + shape.n) * shape.k);
    // Operands are made, and outputs are checked, on the host.
    if (outputs * static_cast<double>(shape.k) <= most_products && outputs + inputs < 2e6)
      return shape;
  }
}

std::vector<Problem> random_layers(const Subject& subject, Draws& draws) {
  const Precision& precision = *subject.precision;
  const Shape shape = random_shape(draws, subject.kernel->backend == Backend::cuda ? 1e9 : 1e6);
  const Quantizing variant = draws.among(variants_of(precision));
  if (!subject.kernel->configs) {
    return mlp_layers(shape, draws.between(1, 16), precision, variant);
  }
  Problem problem = problem_of({shape}, precision, variant);
  problem.epilogue = draws.among({kNoEpilogue, kBias, kBiasRelu});
  problem.y.type = draws.among(outputs_of(precision, problem.epilogue));
  return {problem};
}

using Shapes = testing::TestWithParam<Subject>;

TEST_P(Shapes, GiveNoWrongResult) {
  const Kernel& kernel = *GetParam().kernel;
  const RealDevice& real = real_device(kernel.backend);
  if (!real.device) GTEST_SKIP() << real.why_absent;
  if (const Refusal refusal = lacks_instructions(GetParam(), real.device->info())) {
    GTEST_SKIP() << *refusal;
  }
  const auto references = reference_kernels(registered_kernels(), kernel.backend);
  const int wanted = std::stoi(os::get_env("GEMMSCOPE_RANDOM_SHAPES").value_or("8"));
  Draws draws(seed_of(testing::PrintToString(GetParam())));
  int ran = 0;
  for (int i = 0; i < wanted; ++i) {
    const std::vector<Problem> layers = within_rows_of(kernel, random_layers(GetParam(), draws));
    const Data data = draws.among({Data::normal, Data::integers});
    const Findings findings =
        examine(kernel, *real.device, references, layers, data, draws.bits() % 1000);
    if (findings.configurations > 0) ++ran;
    if (kernel.role == Role::vendor) {
      for (const std::string& fault : findings.faults)
        std::cout << "The vendor errs: " << fault << '\n';
    } else {
      EXPECT_EQ(findings.refusal, Refusal()) << describe(layers, data);
      ASSERT_EQ(findings.faults, std::vector<std::string>());
    }
  }
  if (ran == 0) GTEST_SKIP() << "the library refuses each of these problems";
  RecordProperty("shapes", ran);
}

INSTANTIATE_TEST_SUITE_P(Random, Shapes, testing::ValuesIn(subjects(false)),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace gemmscope::test
