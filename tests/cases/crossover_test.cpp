// The search by measurement, on kernels whose times follow known curves.

#include <gmock/gmock.h>

#include <algorithm>
#include <new>
#include <set>
#include <stop_token>

#include "cases/crossover/search.hpp"
#include "input_error.hpp"
#include "support/planted.hpp"

namespace gemmscope::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::UnorderedElementsAre;

/// The milliseconds of a call.
using Curve = std::function<double(const Problem&)>;

double batch_of(const Problem& problem) { return static_cast<double>(problem.m); }

class Sweeps : public Stage {
 protected:
  Sweeps() {
    kernels.clear();
    // Slow enough that tiny problems take milliseconds: a ridge of 4 FLOPs a byte in fp32.
    device.ceilings = {.measured = true,
                       .compute = {{Unit::fp32, {.tflops = 4e-5, .measured = true}},
                                   {Unit::tensor_bf16, {.tflops = 4e-3, .measured = true}}},
                       .dram_gbps = 0.01};
    // The host's call would otherwise be charged the whole of a scripted kernel's time.
    device.description.backend = Backend::cpu;
    options.timing.repetitions = 3;
  }

  void add_curve(const std::string& name, const std::string& precision, const Curve& curve,
                 Behaviour behaviour = {}, Role role = Role::tuned) {
    behaviour.seconds = 0;
    if (!behaviour.around) {
      behaviour.around = [this, curve](const Problem& problem, auto&, int, auto& compute) {
        compute();
        device.spend(1e-3 * curve(problem));
      };
    }
    Kernel& kernel = add(name, {behaviour}, role);
    kernel.backend = Backend::cpu;
    kernel.precisions = {precision};
  }

  void add_plain(const Curve& curve) { add_curve("plain", "fp32", curve, {}, Role::vendor); }
  void add_tensor(const Curve& curve, const std::string& name = "tensor", Dot dot = fp32_dot) {
    add_curve(name, "bf16", curve, {.unit = Unit::tensor_bf16, .dot = std::move(dot)});
  }

  SweepResult search(const Observer& observer = {}) {
    const SweepPlan plan = plan_sweep(sweep, options, device, kernels);
    Session session(device, observer, stop.get_token());
    session.begin(sweeps_case({&plan, 1}));
    return search_sweep(plan, session);
  }

  Crossover pays() { return search().findings.at(0).measured.value(); }

  std::set<std::string> kernels_run() {
    std::set<std::string> names;
    for (const Row& row : search().rows) names.insert(row.kernel);
    return names;
  }

  std::stop_source stop;
  Sweep sweep{.case_name = "gemm", .n = 4, .k = 8, .range = {.last = 64, .resolution = 0}};
};

TEST_F(Sweeps, FindsWhereTheCurvesCrossAndRunsNoRowTwice) {
  add_plain(batch_of);
  add_tensor([](auto&) { return 30.0; });
  const SweepResult result = search();
  // 29 to 31 are within 5% of 30.
  EXPECT_THAT(result.findings.at(0).measured.value().crossings,
              ElementsAre(FieldsAre(28, 32, true)));
  std::set<std::string> names;
  for (const Row& row : result.rows) {
    EXPECT_TRUE(names.insert(row.name()).second) << row.name();
    EXPECT_TRUE(row.get("kernel_error")) << row.name();
  }
}

TEST_F(Sweeps, FollowsTheFastestKernelThroughEveryCrossing) {
  add_plain([](auto&) { return 10.0; });
  add_tensor([](const Problem& problem) { return problem.m < 6 ? 5 : 20; }, "skinny");
  add_tensor([](const Problem& problem) { return problem.m < 41 ? 20 : 5; }, "wide");
  EXPECT_THAT(pays().crossings, ElementsAre(FieldsAre(5, 6, false), FieldsAre(40, 41, true)));
}

TEST_F(Sweeps, TheCastCanTakeTheGainAway) {
  add_plain([](auto&) { return 40.0; });
  add_tensor([](auto&) { return 10.0; });
  EXPECT_EQ(pays().wins, Wins::always);
  // A millisecond for each row of X, so that the two sides are even at a batch of 30.
  device.seconds_per_conversion = 1e-3 / 8;
  EXPECT_THAT(pays().crossings, ElementsAre(FieldsAre(28, 33, false)));
}

TEST_F(Sweeps, AWrongKernelWinsNothing) {
  add_plain([](auto&) { return 10.0; });
  add_tensor([](auto&) { return 1.0; }, "wrong", [](auto x, auto w) { return fp32_dot(x, w) + 1; });
  const SweepResult alone = search();
  EXPECT_FALSE(alone.findings.at(0).measured);
  EXPECT_EQ(std::ranges::count(alone.rows, Status::wrong, &Row::status), 7);
  add_tensor([](auto&) { return 20.0; });
  EXPECT_EQ(pays().wins, Wins::never);
}

TEST_F(Sweeps, FindsTheKneeJustPastTheRidge) {
  sweep.n = sweep.k = 32;
  options.precisions = {"fp32"};
  add_plain([](const Problem& p) { return std::max(p.flops() / 4e4, p.least_bytes() / 1e4); });
  const SweepFinding finding = search().findings.at(0);
  EXPECT_EQ(finding.question, Question::compute_bound);
  // The arithmetic takes 2 m / (16 + m) times as long as the bytes: 1 at 16, and 1.2 at 24.
  EXPECT_THAT(finding.predicted.value().crossings, ElementsAre(FieldsAre(15, 16, true)));
  EXPECT_THAT(finding.measured.value().crossings, ElementsAre(FieldsAre(21, 28, true)));
}

TEST_F(Sweeps, EverySizeHasEveryPrecision) {
  sweep.n = sweep.k = 32;
  add_plain([](const Problem& p) { return std::max(p.flops() / 4e4, p.least_bytes() / 1e4); });
  add_tensor([](auto&) { return 0.2; });
  const std::vector<Row> rows = search().rows;
  EXPECT_GT(rows.size(), 14U) << "fp32's knee is bisected";
  EXPECT_EQ(2 * std::ranges::count(rows, "bf16", &Row::precision), std::ssize(rows));
}

TEST_F(Sweeps, ALibraryFarBelowTheCeilingsStillHasAKnee) {
  sweep.n = sweep.k = 32;
  options.precisions = {"fp32"};
  add_plain([](const Problem& p) { return 3 * std::max(p.flops() / 4e4, p.least_bytes() / 1e4); });
  // Its arithmetic fills half of a call from a batch of 16 / 3.
  EXPECT_THAT(search().findings.at(0).measured.value().crossings,
              ElementsAre(FieldsAre(4, 6, true)));
  sweep.range.last = 20;  // Only just past the ridge, so its rate proves nothing.
  EXPECT_EQ(search().findings.at(0).measured.value().wins, Wins::never);
}

TEST_F(Sweeps, ASquareGrowsOnEverySide) {
  sweep = {.case_name = "gemm", .square = true, .range = {.first = 4, .last = 16, .resolution = 0}};
  add_plain([](auto&) { return 10.0; });
  add_tensor([](const Problem& p) { return p.m * p.n * p.k >= 1000 ? 5 : 20; });
  EXPECT_THAT(pays().crossings, ElementsAre(FieldsAre(9, 10, true)));
}

TEST_F(Sweeps, NamedKernelsNarrowOnlyTheirOwnSide) {
  sweep.range.last = 1;
  add_plain(batch_of);
  add_tensor(batch_of, "mma");
  add_tensor(batch_of, "wgmma");
  add_curve("lesson", "fp32", batch_of, {}, Role::lesson);
  add_curve("control", "bf16", batch_of);
  EXPECT_THAT(kernels_run(), UnorderedElementsAre("plain", "mma", "wgmma"));
  options.kernels = {"mma"};
  EXPECT_THAT(kernels_run(), UnorderedElementsAre("plain", "mma"));
  options.kernels = {"lesson"};
  EXPECT_THAT(kernels_run(), UnorderedElementsAre("lesson", "mma", "wgmma"));
  options.kernels = {"control"};
  EXPECT_THAT([&] { search(); }, is_refused_with("nothing is selected", "control"));
}

TEST_F(Sweeps, ThePrecisionFollowsTheDevice) {
  add_plain(batch_of);
  add_curve("half", "fp16", batch_of, {.unit = Unit::tensor_fp16});
  device.description.units = {Unit::fp32, Unit::tensor_fp16};
  const SweepFinding finding = search().findings.at(0);
  EXPECT_EQ(finding.precision, "fp16");
  EXPECT_FALSE(finding.predicted) << "the script has no peak for fp16";
  options.precisions = {"bf16"};
  EXPECT_THAT([&] { search(); }, is_refused_with("no unit for bf16"));
}

TEST_F(Sweeps, ASizeThatExhaustsTheHostIsSkipped) {
  sweep.range = {.first = 1, .last = 4, .resolution = 0};
  add_plain(batch_of);
  add_tensor([](const Problem& problem) {
    if (problem.m == 4) throw std::bad_alloc();
    return 0.5;
  });
  std::set<std::string> reasons;
  for (const Row& row : search().rows) reasons.insert(row.reason);
  EXPECT_THAT(reasons, ElementsAre("", "out of host memory"));
}

TEST_F(Sweeps, AnotherProcessIsWarnedOf) {
  sweep.range.last = 1;
  add_plain(batch_of);
  add_tensor(batch_of);
  device.others = 2;
  search({.warning = [&](std::string_view message) { warnings.emplace_back(message); }});
  EXPECT_THAT(warnings, ElementsAre(testing::HasSubstr("2 other processes")));
}

TEST_F(Sweeps, AStopGivesNoAnswer) {
  add_plain(batch_of);
  add_tensor([&](const Problem& problem) {
    if (problem.m == 8) stop.request_stop();
    return 1.0;
  });
  EXPECT_THROW(search(), Interrupted);
  EXPECT_LT(device.clock, 1);
}

TEST(SweepRange, EndsWhereACallIsStillQuick) {
  const Sweep layer1{.n = 8192, .k = 27648};
  EXPECT_EQ(default_last_size(layer1, {.backend = Backend::cuda}), 1024);
  EXPECT_EQ(default_last_size(layer1, {.cores = 2}), 64);
  EXPECT_EQ(default_last_size(layer1, {.cores = 128}), 1024);
  EXPECT_EQ(default_last_size({.n = 10, .k = 8192}, {.cores = 2}), 4096);
  EXPECT_EQ(default_last_size({.square = true}, {.cores = 2}), 2048);
}

}  // namespace
}  // namespace gemmscope::test
