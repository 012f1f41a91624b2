// A trained network in the study: on real devices, and with planted flaws on the scripted one.

#include "analysis/cases/predictions.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "cases/mlp/trained.hpp"
#include "core/numeric/hash.hpp"
#include "support/devices.hpp"
#include "support/planted.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// More than two batches, and no whole number of them.
constexpr std::int64_t kImages = (2 * kScoringBatch) + 76;
constexpr std::int64_t kCorrect = kImages * 3 / 4;
constexpr double kTop1Pct = 100.0 * kCorrect / kImages;

std::vector<float> random_values(std::int64_t count, std::uint64_t key, float deviation) {
  std::vector<float> values(static_cast<std::size_t>(count));
  filled(Fill::normal, key, deviation)(0, values);
  return values;
}

/// In FP64, with none of the study's code.
std::vector<double> plain_logits(const MlpOptions& mlp, std::int64_t image) {
  const Network& net = *mlp.network;
  std::vector<double> logits(net.b2.begin(), net.b2.end());
  for (std::int64_t j = 0; j < net.hidden; ++j) {
    double sum = net.b1[j];
    for (std::int64_t p = 0; p < net.features; ++p) {
      const double x = ((mlp.pixels[(image * net.features) + p] / 255.0) - mlp.mean) / mlp.std;
      sum += x * net.w1[(j * net.features) + p];
    }
    for (std::int64_t c = 0; c < net.classes; ++c) {
      logits[c] += std::max(sum, 0.0) * net.w2[(c * net.hidden) + j];
    }
  }
  return logits;
}

/// Its biases need all of FP32's bits. It is right on all images but each fourth, and the labels of
/// no two batches are alike.
MlpOptions labelled_mlp(std::int64_t features, std::int64_t hidden) {
  MlpOptions mlp{
      .batches = {1, 40}, .features = features, .hidden = hidden, .mean = 0.5, .std = 0.25};
  const auto spread = [](std::int64_t k) { return 1 / std::sqrt(static_cast<float>(k)); };
  mlp.network = std::make_shared<Network>(Network{
      features, hidden, mlp.classes, random_values(hidden * features, 1, spread(features)),
      random_values(hidden, 2, 0.3F), random_values(mlp.classes * hidden, 3, spread(hidden)),
      random_values(mlp.classes, 4, 0.3F)});
  for (std::int64_t i = 0; i < kImages * features; ++i) {
    mlp.pixels.push_back(static_cast<std::uint8_t>(split_mix(5, i)));
  }
  for (std::int64_t image = 0; image < kImages; ++image) {
    const std::vector<double> logits = plain_logits(mlp, image);
    const auto best = std::ranges::max_element(logits) - logits.begin();
    mlp.labels.push_back(static_cast<std::uint8_t>(1 + ((best + (image % 4 == 0 ? 1 : 0)) % 10)));
  }
  return mlp;
}

class RealPredictions : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    const RealDevice& real = real_device(GetParam());
    if (!real.device) GTEST_SKIP() << real.why_absent;
    device = real.device.get();
  }

  gemmscope::Run run(const MlpOptions& mlp) {
    return Session(*device).run(plan_mlp(mlp, options, *device));
  }

  static void expect_scored(const gemmscope::Run& run) {
    EXPECT_EQ(run.context.at(kReferenceCorrectKey), std::to_string(kCorrect));
    for (const Row& row : run.rows) {
      SCOPED_TRACE(row.name());
      EXPECT_NE(row.status, Status::wrong) << row.reason;
      const auto top1 = row.get("top1_pct");
      ASSERT_EQ(top1.has_value(), row.case_name == "mlp" && row.get("rel_error"));
      if (!top1) continue;
      const double agreeing = row.get("agree_pct").value();
      const double logits_mse = row.get("logits_mse").value();
      EXPECT_EQ(row.get("test_images"), kImages);
      EXPECT_LE(std::abs(*top1 - kTop1Pct), 100 - agreeing + 1e-9);
      EXPECT_GT(agreeing, 50);
      if (row.precision == "fp64" || row.precision.starts_with("fp32")) {
        EXPECT_EQ(agreeing, 100);
        EXPECT_LT(logits_mse, 1e-11);
      } else if (row.m > 1) {
        // The row's own batch is a fair sample of the images. But in fp16, `simt` sums in FP32 for
        // few rows, and in FP16 for as many as are scored at once.
        const bool sums_finer =
            row.kernel == "simt" && row.precision == "fp16" && row.unit == Unit::fp32;
        const double growth = logits_mse / row.get("mse").value();
        EXPECT_GT(growth, 0.5);
        EXPECT_LT(growth, sums_finer ? kLongestFp16Sum / 4 : 2);
      }
    }
  }

  Device* device = nullptr;
  StudyOptions options{.filter = "^mlp/",
                       .timing = {.warm = true, .repetitions = 1, .burst_calls = 1}};
};

TEST_P(RealPredictions, EveryPrecisionIsScoredOnEveryImage) {
  options.precisions = {"all"};
  options.filter.clear();
  const gemmscope::Run all = run(labelled_mlp(256, 128));
  expect_scored(all);
  std::set<std::string> scored;
  for (const Row* row : scored_rows(all)) scored.insert(row->precision);
  EXPECT_EQ(scored.size(), precisions().size() - (GetParam() == Backend::cpu ? 2 : 0));
}

TEST_P(RealPredictions, ScalesFoundAtRunTimeFollowEachBatch) {
  options.precisions = {"fp8", "int8"};
  options.quantizing.dynamic = true;
  expect_scored(run(labelled_mlp(256, 128)));
}

TEST_P(RealPredictions, Fp32LogitsAreThoseOfPlainArithmetic) {
  options.precisions = {"fp32"};
  MlpOptions mlp = labelled_mlp(96, 37);
  mlp.batches = {3};
  std::vector<double> logits;
  mlp.take_logits = [&](std::span<const float> values, const Row&) {
    logits.assign(values.begin() + 20, values.end());
  };
  run(mlp);
  EXPECT_THAT(logits, testing::Pointwise(testing::DoubleNear(1e-5), plain_logits(mlp, 2)));
}

INSTANTIATE_TEST_SUITE_P(Devices, RealPredictions, testing::Values(Backend::cpu, Backend::cuda),
                         [](const auto& each) {
                           return each.param == Backend::cpu ? "cpu" : "cuda";
                         });

class PlantedPredictions : public Stage {
 protected:
  PlantedPredictions() {
    options.precisions = {"fp32"};
    options.filter = "^mlp/";
  }

  std::vector<Row> rows_of(const std::string& kernel) {
    std::vector<Row> rows = run(plan_mlp(mlp, options, device, kernels)).rows;
    std::erase_if(rows, [&](const Row& row) { return row.kernel != kernel; });
    return rows;
  }

  MlpOptions mlp = labelled_mlp(16, 8);
};

TEST_F(PlantedPredictions, AKernelClassifiesEachBatchOnceForAllItsRows) {
  int calls = 0;
  add("ours", {{.around = [&](const Problem& problem, auto&, int, auto& compute) {
        if (problem.m == kScoringBatch && problem.n == mlp.classes) ++calls;
        compute();
      }}});
  const std::vector<Row> rows = rows_of("ours");
  ASSERT_EQ(rows.size(), 2);
  for (const Row& row : rows) EXPECT_DOUBLE_EQ(row.get("top1_pct").value(), kTop1Pct);
  EXPECT_EQ(calls, 1 + 3) << "one check, and three batches";
}

TEST_F(PlantedPredictions, AKernelForFewRowsClassifiesThatManyAtATime) {
  add("few", {{}}).most_rows = 64;
  EXPECT_DOUBLE_EQ(rows_of("few").at(0).get("top1_pct").value(), kTop1Pct);
}

TEST_F(PlantedPredictions, AKernelThatIsWrongOnlyOnTheTestImagesIsWrong) {
  add("ours", {{.around = [](const Problem& problem, auto&, int, auto& compute) {
        if (problem.m != kScoringBatch) compute();
      }}});
  const Row row = rows_of("ours").at(1);
  EXPECT_EQ(row.status, Status::wrong);
  EXPECT_THAT(row.reason, HasSubstr("on 512 test images, Y[0,0]"));
  EXPECT_FALSE(row.get("top1_pct"));
}

TEST_F(PlantedPredictions, LogitsThatAreNotFiniteAreNoPredictions) {
  add("ours", {{.around = [](const Problem& problem, auto&, int call, auto& compute) {
        if (problem.m != kScoringBatch || call < 2) compute();
      }}});
  EXPECT_FALSE(rows_of("ours").at(0).get("top1_pct"));
  EXPECT_THAT(warnings,
              Contains("fp32 ours has no predictions: a logit of image 512 is not finite"));
}

TEST_F(PlantedPredictions, ABiasIsRoundedOnlyForAnOutputThatCannotHoldIt) {
  std::set<Type> inexact;
  add("ours", {{.unit = Unit::tensor_bf16,
                .around =
                    [&](const Problem& problem, const Operands& data, int, auto& compute) {
                      if (data.bias && (std::bit_cast<std::uint32_t>(*data.bias) & 0xFFFFU) != 0) {
                        inexact.insert(problem.y.type);
                      }
                      compute();
                    }}})
      .precisions = {"bf16"};
  options.precisions = {"bf16"};
  EXPECT_EQ(rows_of("ours").at(0).status, Status::ok);
  EXPECT_THAT(inexact, testing::ElementsAre(Type::f32));
}

TEST_F(PlantedPredictions, SumsThatSwingFarAndCancelAreStillRight) {
  mlp = {.batches = {4}, .hidden = 2};
  Network network{mlp.features,
                  2,
                  mlp.classes,
                  random_values(2 * mlp.features, 1, 0.002F),
                  {1, 1},
                  random_values(2 * mlp.classes, 2, 1),
                  std::vector<float>(10)};
  // One colour against another, on grey images.
  for (std::int64_t i = 0; i < 2 * mlp.features; ++i) {
    network.w1[i] += i % mlp.features < mlp.features / 2 ? 0.01F : -0.01F;
  }
  mlp.network = std::make_shared<Network>(network);
  for (std::int64_t i = 0; i < 4 * mlp.features; ++i) {
    mlp.pixels.push_back(static_cast<std::uint8_t>(200 + (split_mix(5, i) % 32)));
  }
  options.filter = "^layer1/";
  add("ours", {{}});
  const Row row = rows_of("ours").at(0);
  EXPECT_EQ(row.status, Status::ok) << row.reason;
}

TEST(NetworkHash, ChangesWithAnyNumberAndItsPlace) {
  const Network network{2, 1, 1, {1, 2}, {3}, {4}, {5}};
  std::set<std::string> hashes{hash_of(network)};
  for (const auto part : {&Network::w1, &Network::b1, &Network::w2, &Network::b2}) {
    Network other = network;
    (other.*part).back() = 9;
    hashes.insert(hash_of(other));
  }
  hashes.insert(hash_of({2, 1, 1, {2, 1}, {3}, {4}, {5}}));
  EXPECT_EQ(hashes.size(), 6);
}

}  // namespace
}  // namespace gemmscope::test
