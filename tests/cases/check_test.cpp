// The health check on a scripted card, with faults planted in it.

#include <gmock/gmock.h>

#include <array>

#include "analysis/health/health.hpp"
#include "cases/check/case.hpp"
#include "io/results/results.hpp"
#include "paths.hpp"
#include "report/health.hpp"
#include "support/planted.hpp"
#include "support/scripted_transfers.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

/// A healthy H200, until a test changes it.
struct ScriptedCheck : Stage {
  ScriptedCheck() {
    device.description.name = "NVIDIA H200";
    device.description.instruction_set = "sm_90";
    device.description.cores = 132;
    device.description.max_mhz = 1980;
    device.ceilings = {.measured = true,
                       .compute = {{Unit::fp32, {.tflops = 66.1}},
                                   {Unit::tensor_fp16, {.tflops = 887}},
                                   {Unit::tensor_bf16, {.tflops = 887}}},
                       .dram_gbps = 4550};
    device.state = {.sm_mhz = 1485, .throttle_reasons = {"power cap"}};
    device.card_status = {{"ecc_uncorrected", 0},
                          {"pcie_max_generation", 5},
                          {"pcie_width", 16},
                          {"pcie_max_width", 16}};
    link.seconds_per_byte = 1 / 54e9;
    kernels.clear();
    add("vendor",
        {{.seconds = 20e-3,
          .around =
              [this](const Problem& problem, const Operands& operands, int call,
                     const auto& compute) {
                const bool chosen = problem.precision->name == faulty && call == faulty_call;
                if (!chosen || !writes_nothing) compute();
                if (chosen)
                  static_cast<std::byte*>(operands.y)[20 * size_of(problem.y.type)] ^= flip;
              }}},
        Role::vendor);
    kernels.front().configs = [on_fp32 = kernels.front().configs](const Problem& problem,
                                                                  Device& on) {
      std::vector<Config> all = on_fp32(problem, on);
      all.front().unit = problem.precision->unit;
      return all;
    };
  }

  /// Through a result file, as a fleet's cards are judged.
  gemmscope::Run measure(double load_seconds = 0) {
    gemmscope::Run made = run(
        plan_check({.load_seconds = load_seconds, .side = 8, .copy_bytes = 4096}, device, kernels));
    note_card_status(made, device);
    write_results(folder / "check.json", made);
    return read_run(folder / "check.json");
  }

  /// "sick: CAUSES", for a card that has no sibling.
  std::string verdict() {
    const std::array files{measure()};
    const CardHealth card = judge_cards(files).at(0);
    return std::string(name_of(card.health)) + ": " + causes_of(card);
  }

  ScriptedTransfers link{device};
  TempDir folder;
  std::string faulty;  ///< The precision in which one call goes wrong.
  int faulty_call = 12;
  std::byte flip{1};
  bool writes_nothing = false;
};

TEST_F(ScriptedCheck, ACardAtItsPowerCapIsHealthyAndEveryResultWasCompared) {
  EXPECT_EQ(verdict(), "healthy: ");
  EXPECT_THAT(warnings, IsEmpty());
  const double start = device.clock;
  const gemmscope::Run made = measure();
  EXPECT_NEAR(device.clock - start, 1.4, 0.2);
  ASSERT_EQ(made.rows.size(), 4);
  // Five calls in each of ten samples, and one to size them.
  EXPECT_EQ(made.rows.back().name(), "check/8x8x8/bf16/vendor");
  EXPECT_EQ(made.rows.back().get("results_compared"), 51);
}

TEST_F(ScriptedCheck, ALongerLoadLastsAsLongAsWasAsked) {
  const gemmscope::Run made = measure(15);
  EXPECT_GT(device.busy, 30);
  EXPECT_LT(device.clock, 45);
  EXPECT_GT(made.rows.back().get("results_compared"), 15 / 20e-3);
}

TEST_F(ScriptedCheck, ALossOfATenthInAnyOneResourceIsNamed) {
  const Peaks healthy = device.ceilings;
  device.ceilings.compute[Unit::tensor_bf16].tflops *= 0.9;
  EXPECT_EQ(verdict(), "healthy: ") << "one of two measurements of the same cores was disturbed";
  device.ceilings.compute[Unit::tensor_fp16].tflops *= 0.9;
  EXPECT_EQ(verdict(), "sick: Tensor Cores at 90% of its model (ceiling 798 TFLOPS)");
  device.ceilings = healthy;
  device.ceilings.compute[Unit::fp32].tflops *= 0.9;
  EXPECT_EQ(verdict(), "sick: CUDA cores at 90% of its model (ceiling 59.5 TFLOPS)");
  device.ceilings = healthy;
  device.ceilings.dram_gbps *= 0.9;
  EXPECT_EQ(verdict(), "sick: DRAM at 90% of its model (ceiling 4095 GB/s)");
  device.ceilings = healthy;
  link.seconds_per_byte /= 0.9;
  EXPECT_THAT(verdict(), testing::MatchesRegex("sick: PCIe at ..% of its model .download [^;]*"));
}

TEST_F(ScriptedCheck, ALossOfATenthInUploadsAloneIsNamed) {
  std::array files{measure()};
  for (Row& row : files[0].rows) {
    if (row.kernel != "upload") continue;
    for (Sample& sample : row.samples) sample.device_us /= 0.9;
  }
  EXPECT_EQ(causes_of(judge_cards(files).at(0)), "PCIe at 90% of its model (upload 48.6 GB/s)");
}

TEST_F(ScriptedCheck, ALossThatShowsOnlyUnderLoadIsFoundAgainstASibling) {
  device.description.uuid = "good";
  std::vector files{measure()};
  device.description.uuid = "bad";
  device.slowdown = [] { return 1 / 0.9; };
  link.seconds_per_byte *= 0.9;
  files.push_back(measure());
  const std::vector<CardHealth> cards = judge_cards(files);
  EXPECT_EQ(cards[0].file->device.uuid, "bad");
  EXPECT_THAT(causes_of(cards[0]),
              HasSubstr("Tensor Cores at 90% of its siblings (1 row under load)"));
  EXPECT_EQ(cards[1].health, Health::healthy);
}

TEST_F(ScriptedCheck, OneFlippedBitInOneResultIsCaught) {
  for (const std::string precision : {"bf16", "fp32"}) {
    faulty = precision;
    EXPECT_EQ(verdict(),
              "sick: corruption in the " + precision +
                  " load: repeat 12 differs from the first result in 1 bit, from Y[2, 4] on");
  }
}

TEST_F(ScriptedCheck, ACallThatWritesNothingDoesNotPassOnTheResultBefore) {
  faulty = "bf16";
  writes_nothing = true;
  flip = std::byte{0};
  EXPECT_THAT(verdict(), HasSubstr("sick: corruption in the bf16 load: repeat 12 differs"));
}

TEST_F(ScriptedCheck, AFlippedBitOnTheBusIsCaught) {
  link.flips_a_bit = true;
  EXPECT_THAT(verdict(), HasSubstr("sick: corruption in the upload: byte 9 came back"));
}

TEST_F(ScriptedCheck, OnlyUncorrectedMemoryErrorsMakeACardSick) {
  device.card_status["ecc_corrected"] = 3;
  EXPECT_EQ(verdict(), "healthy: 3 corrected ECC errors");
  device.card_status = {{"ecc_uncorrected", 1}};
  EXPECT_EQ(verdict(), "sick: 1 uncorrected ECC error");
  device.card_status = {{"remap_pending", 1}};
  EXPECT_THAT(verdict(), HasSubstr("sick: faulty memory"));
  device.card_status = {{"remap_failed", 1}};
  EXPECT_THAT(verdict(), HasSubstr("sick: a faulty row"));
}

TEST_F(ScriptedCheck, HeatIsAFaultOnlyWhenItTakesMuchOfTheClock) {
  device.state = {1700, {"power cap", "thermal limit"}};
  EXPECT_EQ(verdict(), "healthy: throttled by thermal limit at 1700 MHz");
  device.state.sm_mhz = 900;
  EXPECT_EQ(verdict(), "sick: throttled by thermal limit at 900 MHz");
  device.state = {1980, {"power brake"}};
  EXPECT_THAT(verdict(), HasSubstr("sick: throttled by power brake"));
}

TEST_F(ScriptedCheck, OtherTrafficOnTheHostsBusIsNoFaultOfTheCard) {
  // It takes up to a third of the rate, and leaves one copy in twenty alone.
  int copies = 0;
  device.slowdown = [&] { return ++copies % 20 == 0 ? 1 : 1.2 + (0.03 * (copies % 11)); };
  EXPECT_EQ(verdict(), "healthy: ");
  link.seconds_per_byte /= 0.9;
  EXPECT_THAT(verdict(), HasSubstr("sick: PCIe")) << "the quiet copies still show a loss";
  link.seconds_per_byte *= 0.9;
  // Now none is left alone, and the traffic swells and ebbs once in the course of a check.
  device.slowdown = [&] { return 1.12 + (0.4 * (++copies % 10400) / 10400); };
  EXPECT_EQ(verdict(), "healthy: ");
  link.seconds_per_byte *= 2;
  EXPECT_THAT(verdict(), HasSubstr("sick: PCIe"));
}

TEST_F(ScriptedCheck, AHostThatIsEvenlySlowForAWhileIsNoFaultOfTheCard) {
  // As on an H100's host. So many real copies would take half a second.
  int copies = 0;
  device.slowdown = [&] { return ++copies < 3000 ? 54.0 / 46.5 : 1; };
  EXPECT_EQ(verdict(), "healthy: ");
}

TEST_F(ScriptedCheck, TheSlowestLinkIsFoundWithinAMinute) {
  // 8 MiB take so long on one lane of PCIe 1.
  link.copy_seconds = 35e-3;
  EXPECT_THAT(verdict(), HasSubstr("sick: PCIe"));
  EXPECT_LT(device.clock, 60);
}

TEST_F(ScriptedCheck, ANarrowedLinkIsSickAndAnOlderHostIsNot) {
  link.seconds_per_byte *= 2;
  device.card_status["pcie_width"] = 8;
  EXPECT_THAT(verdict(), testing::MatchesRegex("sick: PCIe at .*; the link has 8 of 16 lanes"));
  device.card_status = {{"pcie_max_generation", 4}, {"pcie_max_width", 16}};
  EXPECT_EQ(verdict(), "healthy: ");
}

TEST_F(ScriptedCheck, AModelThatWasNeverMeasuredIsHeldToHalfItsDatasheet) {
  device.description = {.backend = Backend::cuda,
                        .name = "NVIDIA A100-SXM4-80GB",
                        .capability = 80,
                        .cores = 108,
                        .units = device.description.units};
  device.state = {};
  device.ceilings.dram_gbps = 1700;
  EXPECT_EQ(verdict(), "healthy: ");
  device.ceilings.dram_gbps = 850;
  EXPECT_EQ(verdict(), "sick: DRAM at 42% of its datasheet (ceiling 850 GB/s)");
}

TEST_F(ScriptedCheck, OnlyTheLargestChipsNeedAllTheirLanes) {
  device.description.name = "A card with no datasheet";
  device.card_status = {{"pcie_max_generation", 4}, {"pcie_width", 8}, {"pcie_max_width", 16}};
  link.seconds_per_byte = 1 / 13e9;
  device.description.instruction_set = "sm_80";
  EXPECT_THAT(verdict(), testing::StartsWith("sick: PCIe at 41% of its datasheet"));
  device.description.instruction_set = "sm_89";
  EXPECT_EQ(verdict(),
            "healthy: the link has 8 of 16 lanes; its speed was not judged, for want of a sibling");

  std::vector files{measure()};
  device.description.uuid = "wide";
  device.card_status["pcie_width"] = 16;
  link.seconds_per_byte /= 2;
  files.push_back(measure());
  EXPECT_THAT(causes_of(judge_cards(files).front()), HasSubstr("PCIe at 50% of its siblings"));
}

TEST_F(ScriptedCheck, ACardThatIsInUseIsNotCalledSickForItsSpeed) {
  device.others = 1;
  device.ceilings.dram_gbps /= 2;
  EXPECT_THAT(verdict(), testing::MatchesRegex("inconclusive: DRAM .*another process.*"));
  device.card_status["ecc_uncorrected"] = 2;
  EXPECT_THAT(verdict(), testing::StartsWith("sick: 2 uncorrected ECC errors"));
}

TEST_F(ScriptedCheck, ALoadThatCouldNotRunVouchesForNothing) {
  kernels.front().supports = [](const Problem& problem, auto&) {
    return problem.precision->name == "bf16" ? Refusal("no room") : std::nullopt;
  };
  EXPECT_EQ(verdict(), "inconclusive: the bf16 load did not run: no room");
}

}  // namespace
}  // namespace gemmscope::test
