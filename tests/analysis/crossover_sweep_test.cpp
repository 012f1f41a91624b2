#include "analysis/cases/crossover_sweep.hpp"

#include <gmock/gmock.h>

#include "made_up.hpp"

namespace gemmscope::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::Gt;
using testing::Lt;

Row one_sample(const std::string& precision, const std::string& kernel, double time_us,
               std::int64_t batch = 1) {
  Row row = made_up_row(precision, kernel, time_us, batch);
  row.samples = {{.calls = 1, .device_us = time_us}};
  return row;
}

TEST(SweepReadings, TheCastAndTheCallAreCharged) {
  Row plain = one_sample("fp32", "simt", 10);
  Row tensor = one_sample("bf16", "cublas", 5);
  EXPECT_THAT(tensor_readings(&plain, &tensor), ElementsAre(2));
  plain.set("call_us", 2);
  tensor.set("call_us", 4);
  tensor.set("cast_us", 7);
  EXPECT_THAT(tensor_readings(&plain, &tensor), ElementsAre(0.75));
}

TEST(SweepReadings, TheBestRowIsTheLeastChargedOnTheRightUnit) {
  std::vector rows{one_sample("bf16", "simt", 1), one_sample("bf16", "cublas", 5),
                   one_sample("bf16", "mma", 6), one_sample("bf16", "mma", 2, 2)};
  EXPECT_EQ(cheapest(rows, 1, "bf16"), &rows[1]);
  rows[1].set("call_us", 3);
  EXPECT_EQ(cheapest(rows, 1, "bf16"), &rows[2]);
  EXPECT_EQ(cheapest(rows, 1, "fp32"), nullptr);
}

TEST(SweepReadings, OnlyArithmeticThatHoldsACallUpBindsIt) {
  // The bytes need 100 us, and the arithmetic 10 us an image.
  const auto readings = [](std::int64_t batch, double time_us) {
    const Row row = one_sample("bf16", "mma", time_us, batch);
    return compute_readings(&row, made_up_run().peaks);
  };
  EXPECT_THAT(readings(20, 220), ElementsAre(Gt(1)));
  EXPECT_THAT(readings(9, 105), ElementsAre(Lt(1))) << "hidden behind the reads";
  EXPECT_THAT(readings(20, 500), ElementsAre(Lt(1))) << "waiting on something else";
}

TEST(SweepReadings, ThePredictionPaysForAPassOverXOrALaunch) {
  const Peaks peaks = made_up_run().peaks;
  const Row plain = one_sample("fp32", "simt", 1, 20);
  Row tensor = one_sample("bf16", "mma", 1, 20);
  tensor.k = 1'000'000;
  EXPECT_THAT(predicted_tensor_readings(plain, tensor, peaks),
              ElementsAre(DoubleEq(2000.0 / (200 + 120))));
  tensor.k = 1;
  EXPECT_THAT(predicted_tensor_readings(plain, tensor, peaks),
              ElementsAre(DoubleEq(2000.0 / (200 + 2))));
}

}  // namespace
}  // namespace gemmscope::test
