#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "analysis/rows.hpp"
#include "core/results/throttle.hpp"
#include "made_up.hpp"
#include "report/device_table.hpp"
#include "report/study/group.hpp"
#include "report/study/header.hpp"
#include "report/study/summary.hpp"
#include "report/study/verdict.hpp"

namespace gemmscope {
namespace {

using test::lines_of;
using test::made_up_row;
using test::made_up_run;
using test::squeezed;
using test::untimed;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::Le;
using testing::Not;
using testing::SizeIs;

std::string whole_report(const Run& run, Style style = {}) {
  std::string text = format_header(run, style);
  for (const auto& group : groups_of(run.rows)) text += format_group(group, run, style);
  return text + format_summary(run, style);
}

Run two_batches() {
  return made_up_run({made_up_row("fp32", "simt", 200), made_up_row("fp32", "cublas", 250),
                      made_up_row("bf16", "cublas", 125), made_up_row("fp32", "simt", 10000, 64),
                      made_up_row("fp32", "cublas", 8000, 64),
                      made_up_row("tf32", "cublas", 1600, 64),
                      made_up_row("bf16", "cublas", 800, 64)});
}

TEST(ReportTable, ShowsEveryKindOfRow) {
  const auto run =
      made_up_run({made_up_row("fp32", "simt", 400), made_up_row("bf16", "cublaslt", 125),
                   untimed(made_up_row("fp16", "cublas", 1), Status::wrong, "NaN at [0, 3]"),
                   untimed(made_up_row("tf32", "cublas", 1), Status::skipped, "needs sm_80")});
  EXPECT_EQ(format_group(run.rows, run, {}), R"(
Layer 1, batch 1 (1x8192x27648)
type kernel   unit       time spread TFLOPS compute memory speedup     MSE  config
fp32 simt     CUDA   400.0 us   1.0%   2.50   25.0%  25.0%  1.00x  2.5e-07  128x128
bf16 cublaslt Tensor 125.0 us   1.0%   8.00    8.0%  80.0%  3.20x* 2.5e-07  128x128
fp16 cublas   WRONG: NaN at [0, 3]
tf32 cublas   skipped: needs sm_80
)");
}

TEST(ReportTable, ShowsADashForWhatIsUnknown) {
  auto run = made_up_run({made_up_row("bf16", "cublas", 125)});
  run.peaks = {};
  run.rows[0].set("mse", std::nullopt);
  run.rows[0].samples.resize(1);
  EXPECT_THAT(squeezed(format_group(run.rows, run, {})),
              HasSubstr("Tensor 127.5 us - 7.84 - - -* - 128x128"));
}

TEST(ReportTable, ALabelOf24CharactersStaysOnItsLine) {
  for (int exponent = 0; exponent <= 8; ++exponent) {
    auto run = made_up_run({made_up_row("fp32", "simt", 1.5 * std::pow(10, exponent)),
                            made_up_row("bf16", "cublaslt", 500)});
    run.rows[0].label = std::string(24, 'x');
    if (exponent > 6) run.rows.pop_back();
    const auto lines = lines_of(format_group(run.rows, run, {}));
    EXPECT_THAT(lines.at(3), AllOf(SizeIs(kReportWidth), HasSubstr(run.rows[0].label)));
  }
}

TEST(ReportTable, SaysWhenTheClockWasHeldDown) {
  auto run = two_batches();
  EXPECT_THAT(whole_report(run), Not(HasSubstr("Throttled")));
  run.rows[0].set("sm_mhz", 1980);
  run.rows[1].set("sm_mhz", 990);
  run.rows[1].throttle_reasons = {"power cap"};
  EXPECT_THAT(whole_report(run), HasSubstr("power cap; the lowest SM clock was 990 MHz"));
  run.device.max_mhz = 1980;
  EXPECT_THAT(whole_report(run), HasSubstr("Throttled: power cap; the SM clock fell to 990 MHz"));
  run.rows[1].set("sm_mhz", 1980);
  EXPECT_THAT(whole_report(run), HasSubstr("power cap; the SM clock held at 1980 MHz"));
}

TEST(ReportHeader, GivesTheSourceOfEachPeak) {
  auto run = made_up_run();
  run.peaks.compute[Unit::tensor_bf16] = {.tflops = 90, .measured = true};
  EXPECT_THAT(squeezed(format_header(run, {})),
              AllOf(HasSubstr("Made-up GPU (sm_90, 24 SMs, 8 GiB)"),
                    HasSubstr("fp32 10.0, fp16 20.0 TFLOPS (datasheet, at 2000 MHz)"),
                    HasSubstr("tensor-bf16 90.0 TFLOPS (measured) DRAM 1000 GB/s (datasheet)"),
                    HasSubstr("Data synthetic images Timing burst Cache cold")));
}

TEST(ReportHeader, NamesAFillThatTheDataLineDoesNot) {
  const auto header = [](const char* data, const char* fill) {
    auto run = made_up_run();
    run.context["data_source"] = data;
    run.context["fill"] = fill;
    return squeezed(format_header(run, {}));
  };
  EXPECT_THAT(header("test_X.bin", "zeros"), HasSubstr("Data test_X.bin Weights zeros Timing"));
  EXPECT_THAT(header("test_X.bin", "normal"), Not(HasSubstr("Weights")));
  EXPECT_THAT(header("synthetic, zeros", "zeros"), Not(HasSubstr("Weights")));
}

TEST(ReportSummary, GivesTheGainItsBoundAndOurRatioToTheVendor) {
  EXPECT_THAT(
      squeezed(format_summary(two_batches(), {})),
      AllOf(
          HasSubstr("fastest speedup bound fp32 "
                    "Layer 1 batch 1 bf16 cublas 1.60x memory 80% 1.25x "
                    "batch 64 bf16 cublas 10.0x compute 80% 0.80x"),
          HasSubstr(
              "Layer 1: before the cast, the fastest row on Tensor Cores is 1.60x as fast as "
              "FP32 at batch 1 (bf16, error 1.0e-03, memory-bound), and at best 10.0x, at batch 64 "
              "(bf16, error 1.0e-03, compute-bound)."),
          HasSubstr("speedup: over FP32, before the cast"),
          HasSubstr("7 verified, 0 skipped, 0 wrong")));
}

TEST(ReportSummary, NamesWrongRowsAndTakesNoGainFromThem) {
  auto run = two_batches();
  run.rows.resize(3);
  run.rows[2] = untimed(run.rows[2], Status::wrong, "dropped the tail");
  EXPECT_THAT(format_summary(run, {}),
              AllOf(HasSubstr("WRONG: layer1/1x8192x27648/bf16/cublas: dropped the tail"),
                    HasSubstr("no speed-up to give"), HasSubstr("2 verified, 0 skipped, 1 wrong")));
}

TEST(ReportSummary, BlamesNoRoofThatARowIsFarFrom) {
  const auto run =
      made_up_run({made_up_row("fp32", "simt", 1000), made_up_row("bf16", "cublas", 250)});
  EXPECT_THAT(squeezed(format_summary(run, {})),
              HasSubstr("4.00x as fast as FP32 at batch 1 (bf16, error 1.0e-03)."));
}

TEST(ReportSummary, CallsALossSlower) {
  const auto run =
      made_up_run({made_up_row("fp32", "simt", 160), made_up_row("bf16", "cublas", 250)});
  EXPECT_THAT(
      squeezed(format_summary(run, {})),
      HasSubstr("0.64x as fast as FP32 at batch 1 (bf16, error 1.0e-03), so it is slower."));
}

TEST(ReportSummary, WarnsOfNoise) {
  auto run = two_batches();
  EXPECT_THAT(format_summary(run, {}), Not(HasSubstr("Noisy")));
  run.rows[0].samples = {{1, 100, 0}, {1, 200, 0}, {1, 300, 0}};
  EXPECT_THAT(format_summary(run, {}), HasSubstr("the spread is over 10% in 1 of the rows"));
  EXPECT_THAT(format_summary(run, {}), Not(HasSubstr("held up")));
  run.rows[1].throttle_reasons = {std::string(kCrowded)};
  EXPECT_THAT(format_summary(run, {}), HasSubstr("other processes held up 1 of the rows"));
}

TEST(ReportSummary, GivesThePeaksAgainIfOneWasRaised) {
  auto run = two_batches();
  run.peaks.measured = true;
  run.ceilings = run.peaks;
  EXPECT_THAT(format_summary(run, {}), Not(HasSubstr("Peaks")));
  run.peaks.dram_gbps = 1250;
  EXPECT_THAT(format_summary(run, {}), HasSubstr("DRAM 1250 GB/s (measured)"));
}

Row emulated(const std::string& precision, std::int64_t batch) {
  Row row = untimed(made_up_row(precision, "emulated", 1, batch), Status::accuracy_only, "none");
  row.set("kernel_error", std::nullopt);
  return row;
}

TEST(ReportTable, ShowsAnEmulatedRowsErrorAndNoTime) {
  const auto run = made_up_run({made_up_row("fp32", "simt", 400), emulated("nvfp4", 1)});
  EXPECT_THAT(squeezed(format_group(run.rows, run, {})),
              HasSubstr("nvfp4 emulated 2.5e-07 accuracy-only"));
  EXPECT_THAT(format_summary(run, {}), HasSubstr("1 verified, 1 accuracy-only, 0 skipped"));
}

TEST(ReportLadder, GivesEachFormatsSpeedWithItsCastAndItsErrors) {
  auto run = two_batches();
  run.rows.back().set("cast_us", 200);
  run.rows.back().set("max_abs_error", 0.02);
  run.rows.push_back(made_up_row("bf16", "mma", 900, 64));
  run.rows.back().set("cast_us", 200);
  run.rows.push_back(emulated("nvfp4", 64));
  run.rows.push_back(made_up_row("bf16-sparse", "wgmma", 500, 64));
  run.rows.back().set("prune_error", 0.36);
  EXPECT_THAT(squeezed(format_summary(run, {})),
              AllOf(HasSubstr("format kernel batch 1 batch 64 error worst "
                              "fp32 cublas 1.00x 1.00x 1.0e-06 - "
                              "tf32 cublas - 5.00x 1.0e-03 - "
                              "bf16 cublas 1.60x 8.00x 1.0e-03 2.0e-02 "
                              "bf16-sparse wgmma - 16.0x 1.0e-03 - "
                              "nvfp4 emulated - - 1.0e-03 - "),
                    HasSubstr("pruning alone costs 3.6e-01, and the kernel 1.0e-06")));
}

TEST(Report, TheWholeLadderFitsTheWidth) {
  auto run = made_up_run();
  for (const char* name : {"layer1", "layer2", "mlp"}) {
    for (const std::int64_t batch : {1, 4096}) {
      for (const Precision& precision : precisions()) {
        for (const std::string kernel : {"wgmma", "cublaslt"}) {
          const bool fp8 = precision.unit == Unit::tensor_fp8;
          Row row = made_up_row(std::string(precision.name), kernel + (fp8 ? "-fastacc" : ""),
                                fp8 ? 10 : 900, batch);
          row.case_name = name;
          row.vendor = kernel == "cublaslt" && !precision.microscaled &&
                       precision.scales_w() == precision.scales_x();
          run.rows.push_back(row);
        }
      }
    }
  }
  EXPECT_THAT(lines_of(whole_report(run) + format_verdicts(run, {})),
              Each(SizeIs(Le(kReportWidth))));
}

TEST(Report, ACpuHasNoTensorCores) {
  auto run = two_batches();
  run.device.backend = Backend::cpu;
  EXPECT_THAT(whole_report(run), AllOf(HasSubstr("BF16 units is 1.60x"), HasSubstr("24 threads"),
                                       Not(HasSubstr("Tensor")), Not(HasSubstr("CUDA"))));
}

TEST(Report, LongTextIsWrappedAndNotLost) {
  auto run = two_batches();
  const std::string long_text(150, '#');
  run.context["data_source"] = long_text;
  run.rows[0].label = long_text;
  run.rows[1] = untimed(run.rows[1], Status::skipped, long_text);
  const std::string text = whole_report(run);
  EXPECT_THAT(lines_of(text), Each(SizeIs(Le(kReportWidth))));
  EXPECT_EQ(std::ranges::count(text, '#'), 450);
}

TEST(Report, ColourAddsNothingButEscapes) {
  std::string text = whole_report(two_batches(), {.colour = true});
  EXPECT_THAT(text, HasSubstr("\x1b[32mbf16 cublas"));
  for (auto at = text.find('\x1b'); at != std::string::npos; at = text.find('\x1b')) {
    text.erase(at, text.find('m', at) + 1 - at);
  }
  EXPECT_EQ(text, whole_report(two_batches()));
}

TEST(ReportDevice, SetsCeilingsBesideTheDatasheetIfThereIsOne) {
  DeviceInfo device = made_up_run().device;
  const Peaks ceilings{
      .measured = true, .compute = {{Unit::fp32, {.tflops = 12}}}, .dram_gbps = 204};
  EXPECT_THAT(squeezed(format_device(device, ceilings, {})),
              AllOf(HasSubstr("fp32 - - 12.0 TFLOPS -"), HasSubstr("No datasheet"),
                    HasSubstr("driver version 580.1")));
  device.name = "NVIDIA GeForce RTX 4060";
  device.capability = 89;
  EXPECT_THAT(squeezed(format_device(device, ceilings, {})),
              AllOf(HasSubstr("fp32 15.1 TFLOPS 2460 MHz 12.0 TFLOPS 79.4%"),
                    HasSubstr("DRAM read 272 GB/s - 204 GB/s 75.0%")));
}

}  // namespace
}  // namespace gemmscope
