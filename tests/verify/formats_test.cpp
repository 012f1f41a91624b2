// The narrow, sparse and wide formats on plain loops: right ones pass, and planted flaws are
// caught.

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "cases/gemm/plan.hpp"
#include "core/numeric/numbers.hpp"
#include "support/examine.hpp"
#include "support/planted.hpp"
#include "verify/operands/matrix.hpp"

namespace gemmscope::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Around = decltype(Behaviour::around);

/// Computes rightly, but on what `change` makes of the operands.
Around with(const std::function<void(const Problem&, Operands&)>& change) {
  return [=](const Problem& problem, Operands data, int, auto&) {
    change(problem, data);
    compute_on_host(problem, data);
  };
}

/// Every element of one array of scales reads as the first.
template <typename Number>
Around with_only_the_first(const Number* Scales::* array) {
  return with([array, copy = std::vector<Number>()](const Problem& problem,
                                                    Operands& data) mutable {
    copy.assign(elements(problem.m + problem.n, problem.scales_per_row()), *(data.scales.*array));
    data.scales.*array = copy.data();
  });
}

Around without_the_last_product() {
  return with([x = std::vector<std::byte>()](const Problem& problem, Operands& data) mutable {
    const std::size_t size = size_of(problem.x.type);
    const std::size_t row = elements(1, problem.k) * size;
    const auto* first = static_cast<const std::byte*>(data.x);
    x.assign(first, first + (elements(problem.m, 1) * row));
    for (std::size_t end = row; end <= x.size(); end += row)
      std::fill_n(&x[end - size], size, std::byte{0});
    data.x = x.data();
  });
}

class Formats : public Stage {
 protected:
  std::vector<std::string> faults(const std::vector<Problem>& layers, Data data,
                                  const Around& around = {}) {
    const Precision& precision = *layers.front().precision;
    kernels.resize(1);
    add("loops", {{.unit = precision.unit, .around = around}}).precisions = {
        std::string(precision.name)};
    const Kernel* vendor = kernels.data();
    const Findings findings = examine(kernels.back(), device, {&vendor, 1}, layers, data);
    EXPECT_EQ(findings.configurations, 1);
    return findings.faults;
  }

  static Problem gemm(const char* precision, const Shape& shape, Type output,
                      const Quantizing& variant = {}) {
    Problem problem = problem_of({shape}, precision_named(precision), variant);
    problem.y.type = output;
    return problem;
  }

  static std::vector<const Precision*> with_kernels() {
    std::vector<const Precision*> all;
    for (const Precision& precision : precisions()) {
      if (!precision.microscaled) all.push_back(&precision);
    }
    return all;
  }
};

TEST_F(Formats, PlainLoopsPassInEveryForm) {
  for (const Precision* precision : with_kernels()) {
    for (const Quantizing& variant : variants_of(*precision)) {
      for (const Data data :
           {Data::integers, Data::normal, Data::positive, Data::ones, Data::holes}) {
        for (const Shape shape : {Shape{1, 1, 1}, {5, 9, 3}, {7, 11, 301}}) {
          EXPECT_THAT(faults(mlp_layers(shape, 3, *precision, variant), data), IsEmpty());
          Problem problem = problem_of({shape}, *precision, variant);
          problem.epilogue = shape.m == 5 ? kBiasRelu : kNoEpilogue;
          for (const Type output : outputs_of(*precision, problem.epilogue)) {
            problem.y.type = output;
            EXPECT_THAT(faults({problem}, data), IsEmpty());
          }
        }
      }
    }
  }
}

TEST_F(Formats, PlainLoopsPassWhereFp64IsOnlyASample) {
  for (const char* name : {"fp64", "fp8", "int8", "w4a16", "bf16-sparse"}) {
    EXPECT_THAT(faults({problem_of({{300, 260, 9}}, precision_named(name))}, Data::normal),
                IsEmpty());
    EXPECT_THAT(faults(mlp_layers({300, 24, 9}, 260, precision_named(name)), Data::normal),
                IsEmpty());
  }
}

TEST_F(Formats, ADroppedProductIsCaughtInEach) {
  for (const Precision* precision : with_kernels()) {
    for (const Data data : {Data::integers, Data::normal}) {
      EXPECT_EQ(faults({problem_of({{8, 16, 1027}}, *precision)}, data, without_the_last_product())
                    .size(),
                1)
          << precision->name;
    }
  }
}

TEST_F(Formats, ADroppedTailOfOnesIsCaughtInEach) {
  for (const char* name : {"fp8", "fp8-e5m2", "int8", "w8a16", "w4a16"}) {
    EXPECT_THAT(
        faults({gemm(name, {1, 8, 11528}, Type::f32)}, Data::ones, without_the_last_product()),
        ElementsAre(HasSubstr("and not 11528 (small integers must be exact)")));
  }
}

TEST_F(Formats, ADroppedZeroPointIsCaught) {
  const std::vector<std::int32_t> zeros(6);
  const Around flaw = with([&](auto&, Operands& data) { data.scales.x_zero = zeros.data(); });
  for (const Data data : {Data::integers, Data::positive}) {
    EXPECT_EQ(faults({gemm("int8", {6, 8, 200}, Type::bf16)}, data, flaw).size(), 1);
  }
}

TEST_F(Formats, AScaleFromAnotherRowOrGroupIsCaught) {
  const Quantizing finest{.scaling = kPerRow, .dynamic = true};
  for (const Data data : {Data::integers, Data::normal}) {
    for (const char* name : {"fp8", "int8", "w8a16"}) {
      const Problem problem = gemm(name, {9, 8, 200}, Type::f32, finest);
      // With two groups to a row, most rows have one of each size.
      const Problem short_rows = gemm(name, {9, 8, 100}, Type::f32, finest);
      EXPECT_EQ(faults({short_rows}, data, with_only_the_first(&Scales::w)).size(), 1) << name;
      if (!problem.has_row_scales()) continue;
      EXPECT_EQ(faults({problem}, data, with_only_the_first(&Scales::x)).size(), 1) << name;
    }
    const Problem int8 = gemm("int8", {9, 8, 200}, Type::f32, finest);
    EXPECT_EQ(faults({int8}, data, with_only_the_first(&Scales::x_zero)).size(), 1);
    EXPECT_EQ(faults({int8}, data, with_only_the_first(&Scales::w_sum)).size(), 1);
    EXPECT_EQ(faults({gemm("w4a16", {9, 1, 900}, Type::f16)}, data, with_only_the_first(&Scales::w))
                  .size(),
              1);
  }
}

TEST_F(Formats, Int8SumsThatPassThroughAFloatAreCaught) {
  const Around flaw = [](const Problem& problem, const Operands& data, int, auto& compute) {
    compute();
    for (std::int32_t& sum :
         std::span(static_cast<std::int32_t*>(data.y), elements(problem.m, problem.n))) {
      sum = static_cast<std::int32_t>(static_cast<float>(sum));
    }
  };
  const Problem problem = gemm("int8", {2, 4, 27648}, Type::i32);
  EXPECT_THAT(faults({problem}, Data::bright), IsEmpty());
  EXPECT_THAT(faults({problem}, Data::bright, flaw),
              ElementsAre(HasSubstr("int8 sums must be exact")));
}

TEST_F(Formats, Fp64ThatPassesThroughAFloatIsCaught) {
  const Around flaw = [](const Problem& problem, const Operands& data, int, auto& compute) {
    compute();
    for (double& y : std::span(static_cast<double*>(data.y), elements(problem.m, problem.n))) {
      y = static_cast<float>(y);
    }
  };
  const Precision& fp64 = precision_named("fp64");
  EXPECT_EQ(faults({problem_of({{2, 4, 27648}}, fp64)}, Data::normal, flaw).size(), 1);
  EXPECT_EQ(faults(mlp_layers({2, 40, 64}, 10, fp64), Data::normal, flaw).size(), 1);
}

TEST_F(Formats, ARequantizedMlpIsJudgedLayerByLayer) {
  for (const char* name : {"fp8", "int8"}) {
    for (const auto& [flawed, where] :
         {std::pair{kBiasRelu, "in layer 1"}, {kBias, "in layer 2"}}) {
      const Around flaw = [flawed](const Problem& problem, const Operands& data, int call,
                                   auto& compute) {
        problem.epilogue == flawed ? without_the_last_product()(problem, data, call, compute)
                                   : compute();
      };
      EXPECT_THAT(faults(mlp_layers({8, 512, 512}, 10, precision_named(name)), Data::normal, flaw),
                  ElementsAre(HasSubstr(where)));
    }
  }
}

TEST_F(Formats, AChangedScaleIsCaught) {
  const Around flaw = [](auto&, const Operands& data, int, auto& compute) {
    compute();
    *const_cast<float*>(data.scales.w) = 0;
  };
  EXPECT_THAT(faults({gemm("w8a16", {2, 3, 8}, Type::f16)}, Data::normal, flaw),
              ElementsAre(HasSubstr("changed its input scales of W")));
}

TEST_F(Formats, ASparseKernelIsGivenTwoOfEveryFourWeights) {
  std::vector<std::ptrdiff_t> kept;
  const Around look = [&](const Problem&, const Operands& data, int, auto& compute) {
    std::vector<float> w(22);
    decode(data.w, Type::bf16, w);
    for (const std::size_t first : {0, 4, 8, 11, 15, 19}) {
      const auto group = std::span(w).subspan(first, first % 11 == 8 ? 3 : 4);
      kept.push_back(std::ranges::count_if(group, [](float value) { return value != 0; }));
    }
    compute();
  };
  EXPECT_THAT(faults({gemm("bf16-sparse", {1, 2, 11}, Type::f32)}, Data::normal, look), IsEmpty());
  EXPECT_THAT(kept, testing::AllOf(testing::SizeIs(12), Each(2)));
}

TEST_F(Formats, PackedWeightsAreAsColdAsAnyOthers) {
  std::set<const void*> copies;
  const Around look = [&](auto&, const Operands& data, int, auto& compute) {
    copies.insert(data.w);
    compute();
  };
  add("loops", {{.seconds = 1e-5, .unit = Unit::tensor_fp16, .around = look}}).precisions = {
      "w4a16"};
  options.timing.repetitions = 1;
  EXPECT_EQ(run({1, 32, 256}, "w4a16").at(0).status, Status::ok);
  EXPECT_GT(copies.size() * 32 * 256 / 2, 2 * device.description.cache_bytes);
}

}  // namespace
}  // namespace gemmscope::test
