// What a study makes of the formats: which rows it has, their scales, errors and warnings.

#include <gmock/gmock.h>

#include <map>

#include "analysis/verdict.hpp"
#include "support/planted.hpp"
#include "support/scripted_transfers.hpp"
#include "verify/operands/calibrate.hpp"

namespace gemmscope::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Ladder : public Stage {
 protected:
  Ladder() {
    options.timing.repetitions = 1;
    options.timing.burst_calls = 1;
  }

  /// A right kernel, which like the real ones has no group scales under 8-bit activations.
  void add_loops(std::vector<std::string> names, double seconds = 1e-3) {
    Kernel& kernel = add("loops", {{.seconds = seconds, .unit = precision_named(names[0]).unit}});
    kernel.precisions = std::move(names);
    kernel.supports = [](const Problem& problem, const DeviceInfo&) {
      return problem.precision->scales_x() && problem.w.scales == kPerGroup ? Refusal("no groups")
                                                                            : Refusal();
    };
  }

  std::vector<std::string> names() {
    const Shape shape{1, 2, 3};
    return plan_shapes({&shape, 1}, options, device, kernels).row_names();
  }

  std::map<std::string, Row> study() {
    const gemmscope::Run done = run(plan_mlp(mlp, options, device, kernels));
    context = done.context;
    std::map<std::string, Row> rows;
    for (const Row& row : done.rows) rows[row.name()] = row;
    return rows;
  }

  MlpOptions mlp{.batches = {2, 6}, .features = 160, .hidden = 48};
  std::map<std::string, std::string> context;
};

TEST_F(Ladder, TheDefaultHasSevenFormatsAndAllHasEach) {
  add_loops({"int8", "w4a16"});
  EXPECT_THAT(names(), ElementsAre("gemm/1x2x3/fp32/vendor", "gemm/1x2x3/fp32-split/emulated",
                                   "gemm/1x2x3/tf32/vendor", "gemm/1x2x3/fp16/vendor",
                                   "gemm/1x2x3/bf16/vendor", "gemm/1x2x3/fp8/emulated",
                                   "gemm/1x2x3/int8/loops"));
  options.precisions = {"all"};
  for (const Precision& precision : precisions()) {
    EXPECT_THAT(names(), Contains(HasSubstr('/' + std::string(precision.name) + '/')));
  }
  options.kernels = {"loops"};
  EXPECT_THAT(names(), Not(Contains(HasSubstr("emulated"))));
}

TEST_F(Ladder, FastAccumulationRenamesOnlyFp8Rows) {
  add_loops({"fp8", "int8"});
  options = {
      .precisions = {"fp8", "int8"}, .filter = "fastacc|int8", .quantizing = {.fast_accum = true}};
  EXPECT_THAT(names(), ElementsAre("gemm/1x2x3/fp8/loops-fastacc", "gemm/1x2x3/int8/loops"));
}

TEST_F(Ladder, Int8WritesSumsOnlyWhenBareAndFp64AlwaysWritesFp64) {
  add_loops({"int8", "fp64"});
  const auto outputs = [&](const char* precision) {
    options.precisions = {precision};
    return output_types({.batches = {1}, .features = 16, .hidden = 8});
  };
  EXPECT_THAT(outputs("int8"), ElementsAre(Type::i32, Type::i32, Type::bf16, Type::f32));
  options.fp32_output = true;
  EXPECT_THAT(outputs("int8"), ElementsAre(Type::f32, Type::f32, Type::bf16, Type::f32));
  EXPECT_THAT(outputs("fp64"), testing::Each(Type::f64));
}

// From theory, for normal data. A step of s adds an error of s/√12, and the largest of n values is
// near √(2 ln n). Of four squares, the two smaller hold 13% of the sum.
TEST_F(Ladder, EachFormatCostsWhatItsBitsPredict) {
  options.fp32_output = true;
  for (const auto& [name, error] : {std::pair{"fp8", 3.7e-2},
                                    {"fp8-e5m2", 5.9e-2},
                                    {"int8", 1.2e-2},
                                    {"w8a16", 7.3e-3},
                                    {"w4a16", 0.11},
                                    {"bf16-sparse", 0.36},
                                    {"mxfp8", 3.7e-2},
                                    {"nvfp4", 0.135}}) {
    const Row row = run({32, 48, 512}, name).at(0);
    EXPECT_EQ(row.status, Status::accuracy_only) << name;
    EXPECT_NEAR(row.get("rel_error").value(), error, 0.12 * error) << name;
    // Y has variance 2, and the worst of 1536 normal errors is about 3.5 of their deviations.
    EXPECT_NEAR(row.get("mse").value(), 2 * error * error, 0.6 * error * error) << name;
    EXPECT_NEAR(row.get("max_abs_error").value() / std::sqrt(*row.get("mse")), 3.7, 1) << name;
    EXPECT_TRUE(row.samples.empty() && !row.get("kernel_error")) << name;
  }
}

TEST_F(Ladder, AnEmulationHasTheErrorsOfAKernel) {
  for (const char* name : {"fp8", "int8", "w4a16", "bf16-sparse"}) {
    for (const bool dynamic : {false, true}) {
      options.precisions = {name};
      options.quantizing.dynamic = dynamic;
      kernels.resize(1);
      const auto emulated = study();
      add_loops({name});
      const auto real = study();
      ASSERT_EQ(real.size(), 6);
      for (const auto& [title, row] : real) {
        ASSERT_EQ(row.status, Status::ok) << title << row.reason;
        const Row& other = emulated.at(title.substr(0, title.find("loops")) + "emulated");
        EXPECT_NEAR(other.get("rel_error").value(), row.get("rel_error").value(),
                    0.02 * *row.get("rel_error"))
            << title;
        EXPECT_EQ(other.get("saturations").value(), row.get("saturations")) << title;
        EXPECT_EQ(other.get("flushes").value(), row.get("flushes")) << title;
      }
    }
  }
}

TEST_F(Ladder, ARefusedScalingIsSkippedAndEmulatedAndInNoVerdict) {
  add_loops({"int8"});
  options.quantizing.scaling = kPerGroup;
  const std::vector<Row> rows = run({4, 8, 300}, "int8");
  EXPECT_EQ(rows.at(0).reason, "no groups");
  EXPECT_EQ(rows.at(1).status, Status::accuracy_only);
  EXPECT_LT(rows.at(1).get("rel_error").value(), 0.02);
  EXPECT_EQ(verdict_of(rows, {.budget = 1}).choice, nullptr);
}

TEST_F(Ladder, FinerScalesErrLess) {
  double coarser = 1;
  for (const ScaleBlock scaling : {kPerTensor, kPerRow, kPerGroup}) {
    options.quantizing.scaling = scaling;
    const double error = run({16, 32, 2048}, "w4a16").at(0).get("rel_error").value();
    EXPECT_LT(error, 0.92 * coarser) << name_of(scaling);
    coarser = error;
  }
}

TEST_F(Ladder, PruningIsToldApartFromTheKernel) {
  add_loops({"bf16-sparse"});
  options.fp32_output = true;
  const Row row = run({16, 32, 256}, "bf16-sparse").at(0);
  EXPECT_NEAR(row.get("prune_error").value(), 0.36, 0.04);
  EXPECT_NEAR(row.get("rel_error").value(), *row.get("prune_error"), 1e-3);
  EXPECT_NE(row.get("rel_error"), row.get("prune_error"));
  EXPECT_LT(row.get("kernel_error").value(), 1e-6);
}

TEST_F(Ladder, Fp64AndInt8SumsHaveTheErrorsOfTheirOwnTypes) {
  add_loops({"fp64"});
  EXPECT_LT(run({4, 4, 500}, "fp64").at(0).get("rel_error").value(), 1e-14);
  add_loops({"int8"});
  const Row row = run({16, 16, 500}, "int8").at(0);
  EXPECT_EQ(row.get("kernel_error"), 0);
  EXPECT_NEAR(row.get("rel_error").value(), 1.1e-2, 0.2e-2);
}

TEST_F(Ladder, QuantizingTheHiddenLayerIsInTheTimeAndQuantizingXIsTheCast) {
  add_loops({"fp8"});
  device.seconds_per_conversion = 1e-6;
  options.precisions = {"fp8"};
  const Row row = study().at("mlp/6/fp8/loops");
  EXPECT_NEAR(row.time_us(), 2000 + (6 * 48), 1e-3);
  EXPECT_NEAR(row.get("cast_us").value(), 6 * 160, 1e-3);
}

TEST_F(Ladder, ADearCastTakesTheVerdictFromAFasterKernel) {
  add_loops({"fp8"}, 0.6e-3);
  options.precisions = {"fp32", "fp8"};
  const Shape shape{10, 10, 100};
  const auto choice = [&](double seconds_per_conversion) {
    device.seconds_per_conversion = seconds_per_conversion;
    const auto rows = run(plan_shapes({&shape, 1}, options, device, kernels)).rows;
    return verdict_of(rows, {.budget = 0.1}).choice->precision;
  };
  EXPECT_EQ(choice(1e-7), "fp8");
  EXPECT_EQ(choice(1e-6), "fp32");
}

TEST_F(Ladder, ScalesComeFromTheTrainingImagesAndNotFromThoseThatAreMeasured) {
  options.precisions = {"int8"};
  mlp.pixels.assign(160, 100);
  mlp.pixels[0] = mlp.pixels[1] = mlp.pixels[2] = 200;
  mlp.training_pixels.assign(320, 150);
  mlp.training_source = "dim.bin";
  const std::string name = "layer1/6x48x160/int8/emulated";
  EXPECT_EQ(study().at(name).get("saturations").value(), 6 * 3);
  EXPECT_EQ(context.at("calibration"), "max");
  EXPECT_EQ(context.at("calibration_source"), "2 images of dim.bin");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("6 of the 320 values of X saturate")));

  warnings.clear();
  mlp.training_pixels.clear();
  EXPECT_EQ(study().at(name).get("saturations").value(), 0);
  EXPECT_EQ(context.at("calibration_source"), "256 synthetic images");

  warnings.clear();
  options.quantizing.dynamic = true;
  EXPECT_EQ(study().at("mlp/6/int8/emulated").get("saturations").value(), 0);
  EXPECT_EQ(context.at("calibration"), "dynamic");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Ladder, AZeroPointGivesEveryPixelValueACode) {
  // With weights of one, all of the error is X's.
  options.precisions = {"int8"};
  options.fill = Fill::ones;
  for (int i = 0; i < 320; ++i) mlp.pixels.push_back(static_cast<std::uint8_t>(i * 7));
  mlp.training_pixels = mlp.pixels;
  EXPECT_LT(study().at("layer1/2x48x160/int8/emulated").get("rel_error").value(), 1e-6);
}

TEST_F(Ladder, APercentileClipsTheRest) {
  options.quantizing.percentile = 99;
  const Row row = run({100, 4, 100}, "int8").at(0);
  // A value within half a step of the end is only rounded.
  EXPECT_THAT(row.get("saturations").value(), AllOf(testing::Ge(90), testing::Le(100)));
  EXPECT_EQ(size_at_percentile({0, 0, 0, 0, 1, -2, 3, -4}, 50), 2);
  EXPECT_EQ(size_at_percentile({0, 1, -4}, 100), 4);
  EXPECT_EQ(size_at_percentile({0, 0}, 99), 0);
}

TEST_F(Ladder, OverflowsAndFlushesAreCountedAndWarnedOfOnce) {
  options.precisions = {"fp16"};
  mlp.pixels.assign(160, 255);
  for (const bool by_kernel : {true, false}) {
    if (!by_kernel) kernels[0].precisions = {"fp32"};
    const std::string name =
        by_kernel ? "layer1/6x48x160/fp16/vendor" : "layer1/6x48x160/fp16/emulated";
    warnings.clear();
    mlp.std = 1e-5F;
    const Row row = study().at(name);
    EXPECT_EQ(row.reason, "an operand overflows fp16");
    EXPECT_EQ(row.get("overflows").value(), 6 * 160);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("320 of the 320 values of X overflow")));
    warnings.clear();
    mlp.std = 1e9F;
    EXPECT_EQ(study().at(name).get("flushes").value(), 6 * 160);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("of X flush to zero")));
  }
}

TEST_F(Ladder, ASumThatInt32CannotHoldIsSkipped) {
  add_loops({"int8"});
  options.fill = Fill::ones;
  EXPECT_EQ(run({1, 1, 600'000}, "int8").at(0).reason, "a sum overflows int32");
}

TEST_F(Ladder, AnOptionThatNoRowHeedsGetsAWarning) {
  options.quantizing = {.scaling = kPerGroup, .dynamic = true, .fast_accum = true};
  run({1, 1, 1}, "bf16");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("--scales has no effect"),
                                    HasSubstr("--calibrate has no effect"),
                                    HasSubstr("--fast-accum has no effect")));
}

TEST_F(Ladder, HostToHostRowsRunWithNarrowWeightsAndSkipNarrowActivations) {
  ScriptedTransfers transfers(device);  // NOLINT(misc-const-correctness): the device points to it.
  add_loops({"w4a16", "fp8"});
  mlp.batches = {2};
  options.filter = "pipeline/.*/graph";
  options.precisions = {"w4a16", "fp8"};
  const auto rows = study();
  EXPECT_EQ(rows.at("pipeline/2/w4a16/graph").status, Status::ok);
  EXPECT_THAT(rows.at("pipeline/2/fp8/graph").reason, HasSubstr("16 or 32 bits"));
  options.precisions = {"all"};
  EXPECT_THAT(study(), ElementsAre(testing::Key("pipeline/2/bf16/graph")));
}

}  // namespace
}  // namespace gemmscope::test
