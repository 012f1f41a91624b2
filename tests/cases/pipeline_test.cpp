// Host-to-host inference, on a scripted device whose every step takes a known time.

#include <gmock/gmock.h>

#include <map>

#include "core/results/throttle.hpp"
#include "support/planted.hpp"
#include "support/scripted_transfers.hpp"

namespace gemmscope::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;

class Pipeline : public Stage {
 protected:
  Pipeline() { options.precisions = {"bf16"}; }

  /// The pipeline's rows, by their last name.
  std::map<std::string, Row> rows() {
    std::map<std::string, Row> found;
    for (const Row& row : run(plan_mlp(mlp, options, device, kernels)).rows) {
      if (row.case_name == "pipeline") found[row.kernel] = row;
    }
    return found;
  }

  /// A kernel that takes `seconds` for each row of X, in each layer.
  void add_linear(double seconds) {
    const auto around = [this, seconds](const Problem& problem, auto&, int, auto& compute) {
      compute();
      device.spend(seconds * static_cast<double>(problem.m));
    };
    add("linear", {{.seconds = 0, .around = around}});
    options.kernels = {"linear"};
  }

  ScriptedTransfers transfers{device};
  MlpOptions mlp{.batches = {5}, .features = 20, .hidden = 8, .classes = 2, .mean = 0.4F, .std = 3};
};

TEST_F(Pipeline, EachStepIsTimedAndTheStepsAddUp) {
  auto found = rows();
  // 100 features of 4 bytes or 1, two layers of 1 ms, and 10 logits.
  struct Steps {
    double h2d_us;
    double cast_us;
    double kernel_us;
    double d2h_us;
  };
  const std::map<std::string, Steps> expected{{"pageable", {800, 50, 2000, 80}},
                                              {"pinned", {400, 50, 2000, 40}},
                                              {"bytes", {100, 50, 2000, 40}},
                                              {"graph", {100, 50, 2000, 40}},
                                              {"overlap", {100, 50, 2000, 40}}};
  for (const auto& [name, due] : expected) {
    SCOPED_TRACE(name);
    const Row& row = found[name];
    ASSERT_EQ(row.status, Status::ok) << row.reason;
    EXPECT_NEAR(row.get("h2d_us").value(), due.h2d_us, 1e-3);
    EXPECT_NEAR(row.get("cast_us").value(), due.cast_us, 1e-3);
    EXPECT_NEAR(row.get("kernel_us").value(), due.kernel_us, 1e-3);
    EXPECT_NEAR(row.get("d2h_us").value(), due.d2h_us, 1e-3);
    EXPECT_NEAR(row.time_us(), due.h2d_us + due.cast_us + due.kernel_us + due.d2h_us, 1e-3);
    EXPECT_GT(row.get("rel_error"), 1e-5);
    EXPECT_EQ(row.get("rel_error"), found["pageable"].get("rel_error"));
  }
  EXPECT_THAT(transfers.ranges,
              IsSupersetOf({"h2d", "cast", "kernels", "d2h", "pipeline/5/bf16/bytes"}));
}

TEST_F(Pipeline, Fp32NeedsNoCast) {
  options.precisions = {"fp32"};
  EXPECT_EQ(rows()["pinned"].get("cast_us").value(), 0);
}

TEST_F(Pipeline, AGraphUsesMappedMemoryWhereCopiesCostMore) {
  EXPECT_EQ(rows()["graph"].label, "vendor, copied: plain + plain");
  transfers.copy_seconds = 200e-6;
  const Row row = rows()["graph"];
  EXPECT_EQ(row.label, "vendor, mapped: plain + plain");
  EXPECT_NEAR(row.time_us(), 150 + 2000 + 90, 1e-3);
}

TEST_F(Pipeline, OverlapHidesAllUploadsButTheFirst) {
  mlp.batches = {600};
  add_linear(15e-6);
  options.filter = "overlap";
  const Row row = rows()["overlap"];
  ASSERT_EQ(row.status, Status::ok) << row.reason;
  EXPECT_EQ(row.label, "linear, 3 x 256: plain + plain");
  EXPECT_NEAR(row.time_us(), (256 * 20) + (3 * 50) + (600 * 30) + (600 * 8), 1e-3);
  EXPECT_NEAR(row.get("h2d_us").value(), 600 * 20, 1e-3);
  EXPECT_NEAR(row.get("kernel_us").value(), 600 * 30, 1e-3);
}

TEST_F(Pipeline, OverlapTakesLargerChunksWhereEachCallCostsMuch) {
  mlp.batches = {1024};
  transfers.seconds_per_byte = 1e-9;
  options.filter = "overlap";
  EXPECT_EQ(rows()["overlap"].label, "vendor, 2 x 512: plain + plain");
}

TEST_F(Pipeline, AnUploadThatNeverArrivesIsWrongThoughOthersLeftTheRightBytes) {
  transfers.loses_waits = true;
  auto found = rows();
  EXPECT_EQ(found["bytes"].status, Status::ok);
  EXPECT_EQ(found["overlap"].status, Status::wrong);
  EXPECT_TRUE(found["overlap"].samples.empty());
}

TEST_F(Pipeline, AKernelThatGoesWrongDuringTimingGetsNoTime) {
  add("tiring", {{.around = [&](auto&, auto&, int call, auto& compute) {
        if (call < 30 || transfers.ranges.empty()) compute();
      }}});
  options.kernels = {"tiring"};
  options.filter = "pinned";
  const Row row = rows()["pinned"];
  EXPECT_EQ(row.status, Status::wrong);
  EXPECT_THAT(row.reason, HasSubstr("after timing"));
}

TEST_F(Pipeline, UsesTheFastestRightKernelWhetherOrNotItsRowIsSelected) {
  add("quick", {{.seconds = 4e-4}});
  add("wrong", {{.seconds = 1e-4, .dot = [](auto x, auto w) { return fp32_dot(x, w) + 1; }}});
  EXPECT_EQ(rows()["bytes"].label, "quick: plain + plain");
  options.filter = "^pipeline/.*/bytes";
  EXPECT_EQ(rows()["bytes"].label, "quick: plain + plain");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("passed over mlp/5/bf16/wrong")));
  options.kernels = {"wrong"};
  EXPECT_THAT(rows()["bytes"].reason, HasSubstr("no mlp row"));
}

// The gate reads the label to tell another algorithm's error from a loss of accuracy.
TEST_F(Pipeline, TheLabelNamesTheAlgorithmThatWonTheRace) {
  add("raced", {{.label = "slow", .seconds = 8e-4}, {.label = "fast", .seconds = 4e-4}},
      Role::vendor);
  auto found = rows();
  EXPECT_EQ(found["pinned"].label, "raced: fast + fast");
  EXPECT_EQ(found["graph"].label, "raced, copied: fast + fast");
  EXPECT_EQ(found["overlap"].label, "raced, 1 chunk: fast + fast");
}

TEST_F(Pipeline, PercentilesShowARareSlowCall) {
  int calls = 0;
  add("hiccups",
      {{.seconds = 100e-6, .around = [&](const Problem& problem, auto&, int, auto& compute) {
          compute();
          if (problem.epilogue == kBias && ++calls % 40 == 0) device.spend(1e-3);
        }}});
  options.kernels = {"hiccups"};
  options.filter = "bytes";
  const Row row = rows()["bytes"];
  EXPECT_NEAR(row.get("p50_us").value(), 390, 1e-3);
  EXPECT_NEAR(row.get("p95_us").value(), 390, 1e-3);
  EXPECT_NEAR(row.get("p99_us").value(), 1390, 1e-3);
  EXPECT_EQ(row.get("latency_calls"), 27 * 26);
}

TEST_F(Pipeline, OnlyImagesTravelAsBytes) {
  options.fill = Fill::uniform;
  auto found = rows();
  EXPECT_EQ(found["pinned"].status, Status::ok);
  EXPECT_THAT(found["bytes"].reason, HasSubstr("no images"));
  mlp.pixels.assign(40, 7);
  mlp.pixels[33] = 200;
  EXPECT_EQ(rows()["bytes"].status, Status::ok);
}

TEST_F(Pipeline, ByDefaultRunsInOnePrecisionAtThreeBatches) {
  options = {.filter = "overlap"};
  mlp.batches.clear();
  const auto names = [&] { return plan_mlp(mlp, options, device, kernels).row_names(); };
  EXPECT_THAT(names(), ElementsAre("pipeline/1/bf16/overlap", "pipeline/512/bf16/overlap",
                                   "pipeline/4096/bf16/overlap"));
  std::erase(device.description.units, Unit::tensor_bf16);
  EXPECT_THAT(names(), Contains("pipeline/1/fp16/overlap"));
  device.transfers = nullptr;
  EXPECT_THAT(names, testing::Throws<std::exception>());
}

TEST_F(Pipeline, EachProblemsCastIsTimedApartFromItsRows) {
  device.seconds_per_conversion = 1e-6;
  const Row row = run({4, 3, 50}, "bf16").at(0);
  EXPECT_NEAR(row.get("cast_us").value(), 200, 1e-3);
  EXPECT_NEAR(row.time_us(), 1000, 1e-3);
  EXPECT_FALSE(run({4, 3, 50}, "fp32").at(0).get("cast_us"));
}

TEST_F(Pipeline, ACastThatWasHeldUpMarksItsRows) {
  EXPECT_TRUE(run({4, 3, 50}, "bf16").at(0).throttle_reasons.empty());
  // Only a cast takes minutes here, and only the call after one finds the cores busy.
  device.seconds_per_conversion = 1;
  device.slowdown = [this, before = device.busy]() mutable {
    device.state = {};
    if (device.busy - before > 100) device.state.throttle_reasons.emplace_back(kCrowded);
    before = device.busy;
    return 1.0;
  };
  EXPECT_THAT(run({4, 3, 50}, "bf16").at(0).throttle_reasons, ElementsAre(kCrowded));
}

}  // namespace
}  // namespace gemmscope::test
