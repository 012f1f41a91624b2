// Each unit's arithmetic, imitated on the host at its least accurate, must pass on all kinds of
// data.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/numbers.hpp"
#include "support/examine.hpp"
#include "support/planted.hpp"

namespace gemmscope::test {
namespace {

double truncated(double value, double step) { return std::trunc(value / step) * step; }

/// A Tensor Core lines `group` products and the sum up with the largest, drops what falls below one
/// guard bit, and truncates the total to FP32.
Dot tensor_dot(std::size_t group) {
  return [=](std::span<const float> x, std::span<const float> w) {
    double sum = 0;
    for (std::size_t first = 0; first < x.size(); first += group) {
      const std::size_t end = std::min(first + group, x.size());
      double largest = std::abs(sum);
      for (std::size_t i = first; i < end; ++i) {
        largest = std::max(largest, std::abs(double{x[i]} * w[i]));
      }
      if (largest == 0) continue;
      const double step = std::ldexp(1, std::ilogb(largest) - 24);
      sum = truncated(sum, step);
      for (std::size_t i = first; i < end; ++i) sum += truncated(double{x[i]} * w[i], step);
      if (sum != 0) sum = truncated(sum, std::ldexp(1, std::ilogb(sum) - 23));
    }
    return static_cast<float>(sum);
  };
}

Dot fp16_dot(std::size_t chain) {
  return [=](std::span<const float> x, std::span<const float> w) {
    float total = 0;
    for (std::size_t first = 0; first < x.size(); first += chain) {
      float sum = 0;
      for (std::size_t i = first; i < std::min(first + chain, x.size()); ++i) {
        sum = round_to(Type::f16, (x[i] * w[i]) + sum);
      }
      total += sum;
    }
    return total;
  };
}

struct Arithmetic {
  const char* name;
  const char* precision;
  Unit unit;
  Dot dot;

  friend std::ostream& operator<<(std::ostream& out, const Arithmetic& it) {
    return out << it.name;
  }
};

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest's way to give a fixture parameters.
class RightArithmetic : public Stage, public testing::WithParamInterface<Arithmetic> {
 protected:
  void expect_right(const std::vector<Problem>& layers, Data data) {
    const Kernel& kernel = add("model", {{.unit = GetParam().unit, .dot = GetParam().dot}});
    const Kernel* vendor = kernels.data();
    const Findings findings = examine(kernel, device, {&vendor, 1}, layers, data);
    EXPECT_EQ(findings.configurations, 1);
    EXPECT_THAT(findings.faults, testing::IsEmpty());
  }

  static const Precision& precision() { return precision_named(GetParam().precision); }
};

TEST_P(RightArithmetic, PassesAsAGemm) {
  for (const Data data : {Data::normal, Data::positive, Data::integers, Data::ones}) {
    for (const Shape shape :
         {Shape{1, 1, 1}, {40, 40, 3}, {40, 40, 40}, {32, 48, 256}, {3, 10, 27648}}) {
      expect_right({{shape.m, shape.n, shape.k, &precision(), Type::f32}}, data);
    }
    expect_right({{16, 24, 600, &precision(), precision().output, Epilogue::bias_relu}}, data);
  }
}

TEST_P(RightArithmetic, PassesAsAnMlp) {
  for (const Data data : {Data::normal, Data::positive, Data::integers}) {
    for (const Shape shape : {Shape{1, 1, 1}, {40, 8, 8}, {20, 264, 136}, {2, 24, 8200}}) {
      expect_right(mlp_layers(shape, 10, precision()), data);
    }
  }
}

// Smooth images less their mean, times weights of one sign: the sum climbs far and comes back.
TEST_P(RightArithmetic, PassesWhereASumCancels) {
  add("model", {{.seconds = 0.03, .unit = GetParam().unit, .dot = GetParam().dot}});
  MlpOptions mlp{.batches = {2}, .features = 4096, .hidden = 16, .mean = 0.5F, .std = 0.3F};
  for (std::size_t i = 0; i < 4096; ++i) mlp.pixels.push_back(i < 2048 ? 250 : 5);
  options = {.precisions = {GetParam().precision}, .kernels = {"model"}, .fill = Fill::ones};
  for (const Result& row : run(plan_mlp(mlp, options, device, kernels)).results) {
    EXPECT_EQ(row.status, Status::ok) << row.name() << ": " << row.reason;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Tolerance, RightArithmetic,
    testing::Values(Arithmetic{"fp32", "fp32", Unit::fp32, fp32_dot},
                    Arithmetic{"packed_fp16", "fp16", Unit::fp16, fp16_dot(kLongestFp16Sum)},
                    Arithmetic{"tensor_tf32", "tf32", Unit::tensor_tf32, tensor_dot(4)},
                    Arithmetic{"tensor_fp16", "fp16", Unit::tensor_fp16, tensor_dot(8)},
                    Arithmetic{"tensor_bf16", "bf16", Unit::tensor_bf16, tensor_dot(8)}),
    testing::PrintToStringParamName());

using Bounds = Stage;

TEST_F(Bounds, RefuseFp16SumsThatAreFoldedTooSeldom) {
  add("late", {{.unit = Unit::fp16, .dot = fp16_dot(8 * std::size_t{kLongestFp16Sum})}});
  const Problem problem{16, 64, 2048, &precision_named("fp16"), Type::f32};
  EXPECT_THAT(examine(kernels.back(), device, {}, {&problem, 1}, Data::normal).faults,
              testing::SizeIs(1));
}

TEST_F(Bounds, AllowABiasThatIsAddedAfterRounding) {
  add("apart", {{.dot = [](auto x, auto w) { return round_to(Type::bf16, fp32_dot(x, w)); }}});
  const Problem problem{6, 24, 20000, &precision_named("bf16"), Type::bf16, Epilogue::bias_relu};
  for (const Data data : {Data::integers, Data::normal}) {
    EXPECT_THAT(examine(kernels.back(), device, {}, {&problem, 1}, data).faults,
                testing::IsEmpty());
  }
}

}  // namespace
}  // namespace gemmscope::test
