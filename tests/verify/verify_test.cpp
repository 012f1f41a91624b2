// Planted bad kernels: each must be caught, named, and given no time.

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "core/errors.hpp"
#include "core/numeric/numbers.hpp"
#include "support/examine.hpp"
#include "support/planted.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;
using Around = decltype(Behaviour::around);
using Compute = std::function<void()>;

constexpr Shape kSmall{5, 7, 96};

float* floats(const void* data) { return static_cast<float*>(const_cast<void*>(data)); }

Around afterwards(const std::function<void(const Problem&, const Operands&)>& damage) {
  return [=](const Problem& problem, const Operands& operands, int, const Compute& compute) {
    compute();
    damage(problem, operands);
  };
}

float without_tail(std::span<const float> x, std::span<const float> w) {
  return fp32_dot(x.first(x.size() / 16 * 16), w);
}

class Verification : public Stage {
 protected:
  /// The planted kernel's reason. A right kernel runs after it, and must come to no harm.
  std::string reason_for(const Behaviour& flaw, const Shape& shape = kSmall,
                         const std::string& precision = "fp32") {
    kernels.resize(1);
    add("planted", {flaw});
    add("right", {{}});
    options.kernels = {"planted", "right"};
    options.timing.repetitions = 2;
    const std::vector<Row> rows = run(shape, precision);
    EXPECT_EQ(rows.at(0).status, Status::wrong);
    EXPECT_TRUE(rows.at(0).samples.empty());
    EXPECT_EQ(rows.at(1).status, Status::ok) << rows.at(1).reason;
    return rows.at(0).reason;
  }
};

TEST_F(Verification, CatchesADroppedTailOfOnes) {
  options.fill = Fill::ones;
  options.fp32_output = true;
  EXPECT_THAT(reason_for({.unit = Unit::tensor_fp16, .dot = without_tail}, {1, 8, 11528}, "fp16"),
              HasSubstr("is 11520 and not 11528"));
}

TEST_F(Verification, CatchesADroppedTailOnEveryUnit) {
  for (const Unit unit : {Unit::fp32, Unit::fp16, Unit::tensor_fp16}) {
    EXPECT_THAT(reason_for({.unit = unit, .dot = without_tail}, {2, 16, 11528}, "fp16"),
                HasSubstr("bound"));
  }
}

TEST_F(Verification, CatchesASplitSumThatIsJoinedInBf16) {
  options.fill = Fill::uniform;
  const Dot split = [](std::span<const float> x, std::span<const float> w) {
    const std::size_t half = x.size() / 2;
    return round_to(Type::bf16, fp32_dot(x.first(half), w)) +
           round_to(Type::bf16, fp32_dot(x.subspan(half), w.subspan(half)));
  };
  EXPECT_THAT(reason_for({.unit = Unit::tensor_bf16, .dot = split}, {4, 16, 14336}, "bf16"),
              HasSubstr("bound"));
}

TEST_F(Verification, CatchesTf32UnderTheNameOfFp32) {
  const Dot narrowed = [](std::span<const float> x, std::span<const float> w) {
    std::vector<float> rounded(x.size());
    encode(x, Type::tf32, rounded.data());
    return fp32_dot(rounded, w);
  };
  EXPECT_THAT(reason_for({.dot = narrowed}, {2, 10, 27648}), HasSubstr("bound"));
}

TEST_F(Verification, CatchesASmallErrorInEveryElementByItsNorm) {
  const Dot scaled = [](auto x, auto w) { return fp32_dot(x, w) * (1 + 4e-6F); };
  EXPECT_THAT(reason_for({.dot = scaled}, {32, 32, 96}), HasSubstr("norm"));
}

TEST_F(Verification, CatchesNanAndInfinity) {
  for (const float bad : {std::nanf(""), std::numeric_limits<float>::infinity()}) {
    const auto plant = [=](const Problem&, const Operands& data) { floats(data.y)[9] = bad; };
    EXPECT_THAT(reason_for({.around = afterwards(plant)}), HasSubstr("Y[1,2]"));
  }
}

TEST_F(Verification, CatchesAKernelThatWritesNothingEvenWhereZerosAreRight) {
  options.fill = Fill::zeros;
  EXPECT_THAT(reason_for({.around = [](auto&&...) {}}), HasSubstr("never written"));
}

TEST_F(Verification, CatchesWritesBeyondEitherEdge) {
  const auto past = [](const Problem& p, const Operands& data) { floats(data.y)[p.m * p.n] = 0; };
  const auto before = [](const Problem&, const Operands& data) { floats(data.y)[-1] = 0; };
  EXPECT_THAT(reason_for({.around = afterwards(past)}), HasSubstr("past the end of Y"));
  EXPECT_THAT(reason_for({.around = afterwards(before)}), HasSubstr("before the start of Y"));
}

TEST_F(Verification, CatchesChangedInputs) {
  const auto x = [](const Problem&, const Operands& data) { floats(data.x)[3] = 0; };
  const auto w = [](const Problem&, const Operands& data) { floats(data.w)[671] = 0; };
  EXPECT_THAT(reason_for({.around = afterwards(x)}), HasSubstr("changed its input X"));
  EXPECT_THAT(reason_for({.around = afterwards(w)}), HasSubstr("changed its input W"));
}

TEST_F(Verification, CatchesAKernelThatStopsWorkingOnceItIsVerified) {
  const Around lazy = [](auto&, auto&, int call, const Compute& compute) {
    if (call < 5) compute();
  };
  EXPECT_THAT(reason_for({.around = lazy}), HasSubstr("after timing"));
}

TEST_F(Verification, TrustsNoRowIfAnInputChangedDuringTimingAndNoKernelRepeatsIt) {
  add("once", {{.around = [](auto&, const Operands& data, int call, const Compute& compute) {
        compute();
        if (call == 6) floats(data.w)[0] = 0;
      }}});
  for (const Row& row : run(kSmall)) EXPECT_THAT(row.reason, HasSubstr("during timing"));
}

TEST_F(Verification, CatchesOneWrongElementOutsideTheFp64Sample) {
  const auto plant = [](const Problem&, const Operands& data) { floats(data.y)[200'123] += 0.01F; };
  EXPECT_THAT(reason_for({.seconds = 0.03, .around = afterwards(plant)}, {600, 600, 4}),
              HasSubstr("1 of 360000 elements differ from the FP32 reference"));
}

TEST_F(Verification, DoesNotTrustAWrongReference) {
  kernels.clear();
  add("vendor", {{.dot = without_tail}}, Role::vendor);
  add("right", {{}});
  const std::vector<Row> rows = run({4, 4, 20});
  EXPECT_EQ(rows.at(0).status, Status::wrong);
  EXPECT_EQ(rows.at(1).status, Status::ok);
  EXPECT_THAT([&] { run({300, 300, 20}); },
              testing::ThrowsMessage<DeviceError>(HasSubstr("vendor is wrong")));
}

TEST_F(Verification, ErrorsAreDefinedWhereTheReferenceIsZero) {
  options.fill = Fill::zeros;
  const Row row = run({1, 2, 1}).at(0);
  EXPECT_EQ(row.status, Status::ok);
  EXPECT_EQ(row.get("mse"), 0);
  EXPECT_EQ(row.get("rel_error"), 0);
  EXPECT_EQ(row.get("kernel_error"), 0);
}

TEST_F(Verification, TellsThePrecisionsErrorFromTheKernels) {
  options.fp32_output = true;
  const Row row = run({16, 32, 256}, "bf16").at(0);
  // Each of two operands is rounded with a relative error of 0.42 * 2^-8, and Y has variance 2.
  EXPECT_NEAR(row.get("rel_error").value(), 2.35e-3, 0.3e-3);
  EXPECT_NEAR(row.get("mse").value(), 2 * 2.35e-3 * 2.35e-3, 0.3e-5);
  EXPECT_LT(row.get("kernel_error").value(), 1e-6);
}

TEST_F(Verification, SkipsAResultThatItsTypeCannotHold) {
  options.fill = Fill::ones;
  const Row row = run({1, 1, 70000}, "fp16").at(0);
  EXPECT_EQ(row.status, Status::skipped);
  EXPECT_EQ(row.reason, "the result overflows fp16");
}

TEST_F(Verification, ConformanceNamesTheConfigurationThatIsWrongOrUnrepeatable) {
  const Around wobbles = [](auto&, const Operands& data, int call, const Compute& compute) {
    compute();
    if (call == 1) floats(data.y)[0] = std::nextafter(floats(data.y)[0], 100.0F);
  };
  add("ours", {{}, {.label = "tail", .dot = without_tail}, {.label = "race", .around = wobbles}});
  const Problem problem = problem_of({{3, 4, 40}}, precision_named("fp32"));
  EXPECT_THAT(examine(kernels.back(), device, {}, {&problem, 1}, Data::normal).faults,
              testing::ElementsAre(HasSubstr("ours [tail] on 3x4x40/fp32"),
                                   testing::AllOf(HasSubstr("[race]"), HasSubstr("other bits"))));
}

TEST_F(Verification, CatchesAnMlpWithAFlawInEitherLayer) {
  for (const Epilogue flawed : {kBiasRelu, kBias}) {
    const Around no_bias = [=](Problem problem, const Operands& data, int, auto&) {
      if (problem.epilogue == flawed) problem.epilogue = kNoEpilogue;
      compute_on_host(problem, data);
    };
    add("flawed", {{.unit = Unit::tensor_bf16, .around = no_bias}});
    const auto layers = mlp_layers({4, 64, 48}, 10, precision_named("bf16"));
    EXPECT_EQ(examine(kernels.back(), device, {}, layers, Data::normal).faults.size(), 1);
  }
}

}  // namespace
}  // namespace gemmscope::test
