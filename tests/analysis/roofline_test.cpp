#include "analysis/roofline.hpp"

#include <gtest/gtest.h>

#include "made_up.hpp"

namespace gemmscope {
namespace {

using test::made_up_row;
using test::made_up_run;

TEST(Roofline, RatesAreTakenAgainstTheUnitThatRan) {
  const Peaks peaks = made_up_run().peaks;
  const Rates plain = rates_of(made_up_row("bf16", "simt", 0), 200, peaks);
  EXPECT_DOUBLE_EQ(plain.tflops, 5);
  EXPECT_DOUBLE_EQ(plain.gbps, 500);
  EXPECT_EQ(plain.compute_sol_pct, 50);
  EXPECT_EQ(plain.memory_sol_pct, 50);
  EXPECT_EQ(rates_of(made_up_row("bf16", "cublas", 0), 200, peaks).compute_sol_pct, 5);
}

TEST(Roofline, UnknownPeaksGiveNoFigures) {
  const Result row = made_up_row("fp32", "simt", 0);
  const Peaks peaks{.compute = {{Unit::fp32, {.tflops = 0}}}};
  EXPECT_FALSE(rates_of(row, 200, peaks).compute_sol_pct);
  EXPECT_FALSE(rates_of(row, 200, peaks).memory_sol_pct);
  EXPECT_FALSE(roofline_of(row, peaks));
}

TEST(Roofline, TheBoundTurnsAtTheRidge) {
  const Peaks peaks = made_up_run().peaks;
  const Roofline below = roofline_of(made_up_row("bf16", "cublas", 0, 9), peaks).value();
  EXPECT_EQ(below.bound, Bound::memory);
  EXPECT_DOUBLE_EQ(below.least_us, 100);
  EXPECT_DOUBLE_EQ(below.intensity, 90);
  EXPECT_DOUBLE_EQ(below.ridge, 100);
  const Roofline above = roofline_of(made_up_row("bf16", "cublas", 0, 11), peaks).value();
  EXPECT_EQ(above.bound, Bound::compute);
  EXPECT_DOUBLE_EQ(above.least_us, 110);
}

TEST(Roofline, ATinyProblemIsBoundByItsLaunch) {
  const Result row{.flops = 8192, .least_bytes = 3072};
  const Roofline roofline = roofline_of(row, made_up_run().peaks).value();
  EXPECT_EQ(roofline.bound, Bound::launch);
  EXPECT_EQ(roofline.least_us, 2);
}

}  // namespace
}  // namespace gemmscope
