#include "cases/solve/check.hpp"

#include <gmock/gmock.h>

#include "analysis/cases/solve.hpp"
#include "solver/fixture.hpp"

namespace gemmscope::test {
namespace {

class SolverCheckTest : public SolverFixture {};

TEST_P(SolverCheckTest, MeasuresTheWorstRightHandSideAtAnyScale) {
  for (const double unit : {1.0, 0x1p1020, 0x1p-1060}) {
    const Doubles a(device(), Vector{4 * unit, -unit, -unit, 3 * unit});
    const Vector b{2 * unit, 5 * unit, 2 * unit, 5 * unit};
    // The second residual is (1, −3), ‖A‖ is 5, ‖x‖ is 3 and ‖b‖ is 5.
    EXPECT_DOUBLE_EQ(checked_backward_error(device(), {a.data(), 2}, b, Vector{1, 2, 1, 3}), 0.15);
  }
}

TEST_P(SolverCheckTest, DisbelievesTheSolver) {
  const Doubles a(device(), Vector{4, 1, 1, 3});
  const auto status_of = [&](const Vector& x) {
    Row row = solve_row(device().info(), Type::f32, false, 2, 1);
    const Fault fault =
        judge_answer(row, {.x = x, .attempts = {Attempt()}}, device(), {a.data(), 2}, Vector{6, 7});
    return fault ? Status::wrong : Status::ok;
  };
  EXPECT_EQ(status_of({1, 2}), Status::ok);
  EXPECT_EQ(status_of({1, 2 + 1e-14}), Status::wrong);
  EXPECT_EQ(status_of({1, std::nan("")}), Status::wrong);
  EXPECT_EQ(status_of({}), Status::wrong);
}

INSTANTIATE_TEST_SUITE_P(Solver, SolverCheckTest, both_backends(), backend_title);

/// The vendor takes 1 us at each size, and the sizes are 1, 2, 3 and so on.
Payoff payoff_of(const Vector& mixed_us) {
  std::vector<Row> rows;
  for (std::int64_t n = std::ssize(mixed_us); n > 0; --n) {
    const std::string size = std::to_string(n);
    rows.push_back(
        {.case_name = "solve", .size = size, .n = n, .samples = {{.device_us = mixed_us[n - 1]}}});
    rows.push_back({.case_name = "solve",
                    .size = size,
                    .vendor = true,
                    .n = n,
                    .samples = {{.device_us = 1}}});
  }
  return payoffs_of(rows).at(0);
}

TEST(SolverPayoff, StartsAfterTheLastLoss) {
  EXPECT_EQ(payoff_of({2, 0.5, 2, 0.5, 0.4}).from, 4);
  EXPECT_EQ(payoff_of({2, 0.5, 2, 0.5, 0.4}).loses, 3);
  EXPECT_EQ(payoff_of({0.5, 2}).from, std::nullopt);
  EXPECT_EQ(payoff_of({0.5, 0.5}).loses, std::nullopt);
}

}  // namespace
}  // namespace gemmscope::test
