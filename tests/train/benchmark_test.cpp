// The benchmark of a step, with right kernels and with planted faults.

#include <gmock/gmock.h>

#include "analysis/rows.hpp"
#include "cases/train/case.hpp"
#include "input_error.hpp"
#include "measure/session.hpp"
#include "train/host.hpp"

namespace gemmscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

bool is_gradient(const Problem& problem) { return !problem.epilogue.bias; }

class StepBenchmark : public OnDevice {
 protected:
  StepBenchmark() { options.timing = {.repetitions = 2, .burst_calls = 2}; }

  [[nodiscard]] Case plan() const { return plan_steps(sizes, options, *device, ops, kernels); }

  [[nodiscard]] std::vector<Row> run_trial(const std::string& precision) {
    options.precisions = {precision};
    return Session(*device).run(plan()).rows;
  }

  StepSizes sizes{.batches = {12}, .hidden = 136, .features = 264};
  StudyOptions options;
};

TEST_P(StepBenchmark, EveryRowIsCheckedTimedAndSplitIntoPhases) {
  sizes.batches = {3, 20};
  const Case planned = plan();
  const gemmscope::Run run = Session(*device).run(planned);
  std::vector<std::string> names;
  for (const Row& row : run.rows) {
    SCOPED_TRACE(row.name() + ": " + row.reason);
    names.push_back(row.name());
    ASSERT_NE(row.status, Status::wrong);
    if (row.precision == "fp32") {
      ASSERT_EQ(row.status, Status::ok);
    }
    if (!is_timed(row)) continue;
    EXPECT_EQ(row.samples.size(), 2);
    EXPECT_LT(row.get("rel_error").value(), row.precision == "fp32" ? 1e-5 : 2e-2);
    // To the vendor tf32 is a permission, which it does not use on every shape.
    const bool may_be_exact = row.precision == "fp32" || (row.vendor && row.precision == "tf32");
    EXPECT_GT(row.get("rel_error").value(), may_be_exact ? 0 : 1e-4);
    EXPECT_GT(std::min({row.get("forward_us"), row.get("backward_us"), row.get("adam_us")}), 0);
    EXPECT_EQ(row.get("gradient_us").has_value(), row.kernel != "fused");
  }
  EXPECT_EQ(names, planned.row_names());
  EXPECT_EQ(run.context.at("hidden"), "136");
}

TEST_P(StepBenchmark, ARowThatCannotFitIsSkippedWithItsBytes) {
  sizes.hidden = 1 << 30;
  options.precisions = {"fp32"};
  for (const Row& row : Session(*device).run(plan()).rows) {
    EXPECT_EQ(row.status, Status::skipped);
    EXPECT_THAT(row.reason, testing::ContainsRegex("needs [0-9]{13} bytes"));
  }
}

INSTANTIATE_TEST_SUITE_P(Train, StepBenchmark, testing::Values(Backend::cpu, Backend::cuda),
                         backend_name);

class PlantedStep : public StepBenchmark {
 protected:
  /// Why a kernel that does `after` is wrong. It comes after a right one, on the same arrays.
  std::string fault_of(const After& after, const std::string& precision = "bf16") {
    std::erase_if(kernels, [](const Kernel& kernel) { return kernel.name == "planted"; });
    kernels.push_back(host_kernel("planted", after));
    options.kernels = {"wgmma", "planted"};
    const std::vector<Row> rows = run_trial(precision);
    EXPECT_TRUE(is_timed(rows.at(0))) << rows.at(0).reason;
    return reason_of_wrong(rows.at(1));
  }

  /// The same for whatever has been done to `ops`.
  std::string fault_of_ops(const std::string& kernel = "wgmma") {
    options.kernels = {kernel};
    return reason_of_wrong(run_trial("bf16").at(0));
  }

  static std::string reason_of_wrong(const Row& row) {
    EXPECT_EQ(row.status, Status::wrong);
    EXPECT_TRUE(row.samples.empty() && !row.get("adam_us") && !row.get("rel_error"));
    return row.reason;
  }
};

/// Scales every element of the gradient of W1.
After gradient_times(float factor) {
  return [factor](const Problem& problem, const Operands& operands) {
    if (!is_gradient(problem)) return;
    for (float& value : std::span(static_cast<float*>(operands.y), problem.m * problem.n))
      value *= factor;
  };
}

TEST_P(PlantedStep, AGradientThatIsSlightlyTooLargeIsWrong) {
  EXPECT_THAT(fault_of(gradient_times(1.001F)), HasSubstr("gradient of W1"));
  EXPECT_THAT(fault_of(gradient_times(1.0001F), "fp32"), HasSubstr("gradient of W1"));
  EXPECT_THAT(fault_of(gradient_times(1.01F), "tf32"), HasSubstr("gradient of W1"));
}

TEST_P(PlantedStep, OneLostElementOfTheGradientIsWrongWhereverItIs) {
  for (const int place : {0, (70 * 264) + 131, (71 * 264) + 130, (136 * 264) - 1}) {
    EXPECT_THAT(fault_of([place](const Problem& problem, const Operands& operands) {
                  if (is_gradient(problem)) static_cast<float*>(operands.y)[place] = 0;
                }),
                HasSubstr("gradient of W1"))
        << place;
  }
}

TEST_P(PlantedStep, AWrongForwardPassIsNamed) {
  EXPECT_THAT(fault_of([](const Problem& problem, const Operands& operands) {
                if (problem.epilogue != kBiasRelu) return;
                encode(std::array{9.0F}, problem.y.type, operands.y);
              }),
              HasSubstr("the hidden layer: element 0 is 9"));
  EXPECT_THAT(fault_of([](const Problem& problem, const Operands& operands) {
                if (problem.epilogue == kBias) *static_cast<float*>(operands.y) += 3;
              }),
              testing::ContainsRegex("the loss|the gradient of b2"));
}

TEST_P(PlantedStep, AKernelThatIsRightOnlyAtFirstIsWrong) {
  const auto calls = std::make_shared<int>(0);
  EXPECT_THAT(fault_of([calls](const Problem& problem, const Operands& operands) {
                if (is_gradient(problem) && ++*calls > 3) gradient_times(2)(problem, operands);
              }),
              testing::StartsWith("after timing, a sample of the gradient of W1"));
}

TEST_P(PlantedStep, TimedStepsThatSkipTheirUpdateAreWrong) {
  const auto calls = std::make_shared<int>(0);
  EXPECT_THAT(fault_of([calls](const Problem& problem, const Operands& operands) {
                if (problem.epilogue != kBias || ++*calls != 4) return;
                *static_cast<float*>(operands.y) = NAN;
              }),
              HasSubstr("after timing, only 1 of 2 steps made an update"));
}

TEST_P(PlantedStep, GradientsThatCollapseToZeroAreWrong) {
  // The first step, which is the one that is checked, is right.
  ops.head = [](const Head& head, Device& host) -> Work {
    return [head, work = step_ops(Backend::cpu).head(head, host), &host](Stream stream) {
      work(stream);
      if (head.state->steps == 0) return;
      host.fill(head.hidden_gradient, std::byte{0}, head.hidden * head.padded * 2);
    };
  };
  EXPECT_THAT(fault_of_ops(), HasSubstr("the gradients have collapsed"));
}

TEST_P(PlantedStep, AnUpdateThatDepartsFromAdamIsWrong) {
  ops.fused_update = [](const FusedUpdate& update, Device& host) {
    FusedUpdate other = update;
    other.adam.rate *= 1.1F;
    return host_fused_update(other, host);
  };
  EXPECT_THAT(fault_of_ops("fused"), HasSubstr("the update of W1"));
  ops.fused_update = [](const FusedUpdate& update, Device& host) {
    FusedUpdate other = update;
    other.adam.beta2 = 0.99F;
    return host_fused_update(other, host);
  };
  EXPECT_THAT(fault_of_ops("fused"), HasSubstr("Adam's square of W1"));
  ops.fused_update = [](const FusedUpdate& update, Device& host) {
    FusedUpdate other = update;
    other.w1.copy = nullptr;
    return host_fused_update(other, host);
  };
  EXPECT_THAT(fault_of_ops("fused"), HasSubstr("the copy of W1"));
}

TEST_P(PlantedStep, ThePlanHeedsKernelsPrecisionsAndTheFilter) {
  options.kernels = {"fused", "wgmma"};
  options.filter = "f(p32|used)";
  EXPECT_THAT(plan().row_names(),
              ElementsAre("train/12/fp32/wgmma", "train/12/fp16/fused", "train/12/bf16/fused"));
  options.filter = "nothing";
  EXPECT_THAT([&] { return plan(); }, is_refused_with("selects nothing"));
  options.precisions = {"fp8"};
  EXPECT_THAT([&] { return plan(); }, is_refused_with("no training in 'fp8'"));
}

INSTANTIATE_TEST_SUITE_P(Train, PlantedStep, testing::Values(Backend::cpu), backend_name);

}  // namespace
}  // namespace gemmscope::test
