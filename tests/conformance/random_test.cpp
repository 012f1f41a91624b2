// Seeded random problems for every kernel and precision. GEMMSCOPE_RANDOM_SHAPES is how many each
// pair gets. A vendor's wrong results are listed, and fail nothing.

#include <gtest/gtest.h>

#include <cmath>
#include <iostream>
#include <random>

#include "core/os.hpp"
#include "study/candidate.hpp"
#include "study/reference.hpp"
#include "study/study.hpp"
#include "support/devices.hpp"
#include "support/examine.hpp"
#include "support/subjects.hpp"

namespace gemmscope::test {
namespace {

class Dice {
 public:
  explicit Dice(const std::string& name) : seed_(name.begin(), name.end()), engine_(seed_) {}

  std::size_t below(std::size_t count) { return engine_() % count; }

  template <typename Values>
  auto one_of(const Values& values) {
    return values.at(below(values.size()));
  }

  /// Every scale up to `most` is as likely, and half are multiples of 16, as fast paths need.
  std::int64_t side(double most) {
    const auto side = std::llround(std::pow(most, static_cast<double>(below(10'000)) / 10'000));
    return below(2) == 0 ? side : (side + 15) / 16 * 16;
  }

  Shape shape(double most_products) {
    while (true) {
      const Shape shape{side(3000), side(6000), side(12'000)};
      const auto outputs = static_cast<double>(shape.m * shape.n);
      const auto inputs = static_cast<double>((shape.m + shape.n) * shape.k);
      // Operands are made, and outputs are checked, on the host.
      if (outputs * static_cast<double>(shape.k) <= most_products && outputs + inputs < 2e6)
        return shape;
    }
  }

 private:
  std::seed_seq seed_;
  std::mt19937_64 engine_;
};

std::vector<Problem> random_layers(const Subject& subject, Dice& dice) {
  const Precision& precision = *subject.precision;
  const Shape shape = dice.shape(subject.kernel->backend == Backend::cuda ? 1e9 : 1e6);
  const Quantizing variant = dice.one_of(variants_of(precision));
  if (!subject.kernel->configs) {
    return mlp_layers(shape, static_cast<std::int64_t>(dice.below(16)) + 1, precision, variant);
  }
  Problem problem = problem_of(shape, precision, variant);
  problem.epilogue = dice.one_of(std::array{Epilogue::none, Epilogue::bias, Epilogue::bias_relu});
  problem.output = dice.one_of(outputs_of(precision, problem.epilogue));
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
  Dice dice(testing::PrintToString(GetParam()));
  int ran = 0;
  for (int i = 0; i < wanted; ++i) {
    const std::vector<Problem> layers = random_layers(GetParam(), dice);
    const Data data = dice.one_of(std::array{Data::normal, Data::integers});
    const Findings findings =
        examine(kernel, *real.device, references, layers, data, dice.below(1000));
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
