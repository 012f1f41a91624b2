#include <fmt/format.h>
#include <gmock/gmock.h>

#include "io/results/results.hpp"
#include "made_up.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;

class Calibration : public ProgramTest {
 protected:
  void write(const std::string& file, double mma_us, double simt_us) const {
    gemmscope::Run run =
        made_up_run({made_up_row("bf16", "mma", 1), made_up_row("bf16", "simt", 1)});
    run.context["date"] = "today";
    for (Row& row : run.rows) {
      row.case_name = "gemm";
      row.size = "2048x2048x4096";
      row.samples.assign(9, {4, row.kernel == "mma" ? mma_us : simt_us, 1});
    }
    write_results(folder / file, run);
  }
};

TEST_F(Calibration, CountsFalseAlarmsAndCatches) {
  if (shell("command -v python3").status != 0) GTEST_SKIP() << "python3 is absent";
  write("plain-0.json", 100, 100);
  write("plain-1.json", 100, 100);
  write("plain-2.json", 100, 110);
  write("slowed-0.json", 105, 100);
  write("slowed-1.json", 101, 100);
  const Outcome outcome =
      shell(fmt::format("GEMMSCOPE_BINARY_DIR='{}' '{}' --judge .", absolute(binary_dir()).string(),
                        absolute(source_dir() / "scripts/calibrate-gate").string()));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("1 in 2 comparisons of successive runs; 2 in all 6 pairs"));
  EXPECT_THAT(outcome.out, HasSubstr("Caught: 1 in 2, of gemm/2048x2048x4096/bf16/mma"));
  EXPECT_THAT(outcome.out, HasSubstr("median 3.00%, from 1.00% to 5.00%"));
  EXPECT_THAT(outcome.out, HasSubstr("Caught: 0 in 2, of gemm/2048x2048x4096/bf16/simt"));
}

TEST_F(Calibration, TheSlowedProgramSlowsOnlyTheNamedRow) {
  if (!exists(binary_dir() / "gemmscope_slowed")) GTEST_SKIP() << "gemmscope_slowed is absent";
  const std::string kernel = gemmscope("list --device cuda").status == 0 ? "simt" : "onednn";
  // So great a slowdown that a busy machine cannot hide it.
  const Outcome outcome = shell(fmt::format(
      "OMP_NUM_THREADS=1 GEMMSCOPE_SLOW='gemm/64x64x64/fp32/{0} 5000' gemmscope_slowed gemm "
      "64x64x64 64x64x80 --precision fp32 --kernel {0} --out run.json",
      kernel));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const gemmscope::Run run = read_run(folder / "run.json");
  EXPECT_GT(run.rows.at(0).time_us(), 5 * run.rows.at(1).time_us());
}

}  // namespace
}  // namespace gemmscope::test
