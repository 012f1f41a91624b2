// The update: Adam alone or fused into a GEMM, and the end of a step.

#include <gmock/gmock.h>

#include <cmath>

#include "train/ops.hpp"

namespace gemmscope::test {
namespace {

struct Moments {
  Floats value;
  Floats mean;
  Floats square;
};

class AdamOp : public StepOp {
 protected:
  /// As after `steps` updates.
  Moments make_moments(Index count, int steps) {
    const float size = steps == 0 ? 0 : 0.1F;
    Moments moments{normal(count, 0.1F), normal(count, size), normal(count, size)};
    for (float& square : moments.square) square *= square;
    return moments;
  }

  Parameter put_parameter(const Moments& moments, Type type, Index columns) {
    return {.count = std::ssize(moments.value),
            .value = put(moments.value),
            .mean = put(moments.mean),
            .square = put(moments.square),
            .copy = type == Type::f32 ? Array{} : put(moments.value, type, columns)};
  }

  /// `scaled` is the gradient times the loss's scale.
  void check_update(const Moments& before, const Parameter& after, const ExpectedValues& scaled,
                    const StepState& state, Index columns) const {
    const Moments got{get(after.value, after.count), get(after.mean, after.count),
                      get(after.square, after.count)};
    if (after.copy.exists()) {
      ExpectedValues copy(after.count);
      for (Index i = 0; i < after.count; ++i)
        copy.values[i] = round_to(after.copy.type, got.value[i]);
      EXPECT_TRUE(agree(get(after.copy), copy, columns));
    }
    if (state.overflow != 0) {
      EXPECT_TRUE(got.value == before.value && got.mean == before.mean &&
                  got.square == before.square);
      return;
    }
    const double beta1 = adam.beta1;
    const double beta2 = adam.beta2;
    const double stride = state.pace * adam.rate / (1 - std::pow(beta1, state.steps + 1));
    const double bias2 = 1 - std::pow(beta2, state.steps + 1);
    ExpectedValues value(after.count);
    ExpectedValues mean(after.count);
    ExpectedValues square(after.count);
    for (Index i = 0; i < after.count; ++i) {
      const double g = scaled.values[i] / state.loss_scale;
      const double off = (scaled.slack[i] / state.loss_scale) + (1e-6 * std::abs(g));
      mean.add(i, beta1 * before.mean[i], before.mean[i], 1e-6);
      mean.add(i, (1 - beta1) * g, (1 - beta1) * off, 1);
      square.add(i, beta2 * before.square[i], before.square[i], 1e-6);
      square.add(i, (1 - beta2) * g * g, (1 - beta2) * off * ((2 * std::abs(g)) + off), 1);
      const double move = stride * got.mean[i] / (std::sqrt(got.square[i] / bias2) + adam.epsilon);
      value.add(i, before.value[i], before.value[i], 0x1p-23);
      value.add(i, -move, move, 2e-4);
    }
    EXPECT_TRUE(agree(got.mean, mean, columns));
    EXPECT_TRUE(agree(got.square, square, columns));
    EXPECT_TRUE(agree(got.value, value, columns));
  }

  /// Returns whether the device takes these sizes.
  bool check_fused(Index batch, Index hidden, Index features, Type type, const StepState& state) {
    SCOPED_TRACE(testing::Message()
                 << name_of(type) << ", batch " << batch << ", hidden " << hidden << ", features "
                 << features << ", after " << state.steps << ", overflow " << state.overflow);
    const bool in_fp8 = type == Type::e5m2;
    const Type x_type = in_fp8 ? Type::e4m3 : type;
    // FP8 has its rows along the batch, and 16 bits have a row for each image.
    const Floats back = normal(hidden * batch, 1, type);
    const Floats x = normal(features * batch, 1, x_type);
    const Array back_array = put(back, type, in_fp8 ? batch : hidden);
    const Array x_array = put(x, x_type, in_fp8 ? batch : features);
    FusedUpdate update{.gradient = problem_of({.shape = {hidden, features, batch},
                                               .layout = in_fp8 ? Layout::nt : Layout::tn,
                                               .x = {back_array.pitch},
                                               .w = {x_array.pitch},
                                               .output = Type::f32},
                                              precision_named(in_fp8 ? "fp8-e5m2" : name_of(type))),
                       .operands = {.x = back_array.data, .w = x_array.data},
                       .adam = adam};
    if (ops.refuses_fused(update.gradient, device->info())) return false;
    if (in_fp8)
      update.operands.scales = {.x = put(Floats(hidden, 4)), .w = put(Floats(features, 0.5))};
    ExpectedValues gradient(hidden * features);
    for (Index i = 0; i < hidden * features; ++i) {
      for (Index p = 0; p < batch; ++p) {
        const double term =
            in_fp8 ? 2.0 * back[(i / features * batch) + p] * x[(i % features * batch) + p]
                   : 1.0 * back[(p * hidden) + (i / features)] * x[(p * features) + (i % features)];
        gradient.add(i, term, term, in_fp8 ? 2e-3 : 4e-6);
      }
      gradient.slack[i] += 0x1p-8 * std::abs(gradient.values[i]);
    }
    const Moments before = make_moments(hidden * features, state.steps);
    const Parameter& w = update.weights =
        put_parameter(before, in_fp8 ? Type::f32 : type, features);
    update.state = put(state);
    const LabelledWork fused = ops.fused_update(update, *device);
    run(fused.work, 1);
    check_update(before, w, gradient, state, features);
    const Moments between{get(w.value, w.count), get(w.mean, w.count), get(w.square, w.count)};
    SCOPED_TRACE("the second call");
    run(fused.work, 1);
    check_update(between, w, gradient, state, features);
    finish();
    return true;
  }

  static constexpr std::array<StepState, 4> kStates{{{},
                                                     {.loss_scale = 64, .steps = 7, .pace = 0.5F},
                                                     {.loss_scale = 4, .steps = 5000},
                                                     {.overflow = 1, .steps = 2}}};

  /// Large enough an epsilon to show where it is added.
  Adam adam{.rate = 0.01F, .epsilon = 1e-3F};
};

TEST_P(AdamOp, FollowsItsFormulaUnlessTheStepOverflowed) {
  for (const Type type : kTypes) {
    for (const Index count : {1, 10, 77, 1032, 264 * 517}) {
      for (const StepState& state : kStates) {
        SCOPED_TRACE(testing::Message()
                     << count << " values, copy in " << name_of(type) << ", after " << state.steps);
        Floats gradient = normal(count);
        gradient[count / 2] = count > 1 ? 0 : 1;
        ExpectedValues exact(count);
        exact.values.assign(gradient.begin(), gradient.end());
        const Moments before = make_moments(count, state.steps);
        const Parameter parameter = put_parameter(before, type, count % 264 == 0 ? 264 : count);
        run(ops.adam(parameter, put(gradient), adam, put(state), *device), 1);
        check_update(before, parameter, exact, state, count);
        finish();
      }
    }
  }
}

TEST_P(AdamOp, AdvanceCountsStepsAndMovesTheScale) {
  const auto after = [&](const StepState& before, bool scales_loss) {
    StepState* state = put(before);
    run(ops.advance(state, scales_loss, *device), 1);
    return get(state);
  };
  using testing::FieldsAre;
  EXPECT_THAT(after({2, 8, 0, 5, 1, 3}, true), FieldsAre(2, 8, 0, 6, 1, 4, 1));
  EXPECT_THAT(after({2, 8, 1, 5, 1, 3}, true), FieldsAre(2, 4, 0, 5, 2, 0, 1));
  EXPECT_THAT(after({2, 8, 0, 5, 1, kGrowthSteps - 1}, true), FieldsAre(2, 16, 0, 6, 1, 0, 1));
  EXPECT_THAT(after({2, 1, 1, 5, 1, 3}, false), FieldsAre(2, 1, 0, 5, 2, 0, 1));
  finish();
}

TEST_P(AdamOp, FusedUpdateIsAdamOnTheProduct) {
  if (ops.fused_update == nullptr) GTEST_SKIP() << "this back end has no fused update";
  std::size_t taken = 0;
  const auto check_widths = [&](Index batch, Index hidden, Type type) {
    for (const Index features : kFeatures) {
      // The CPU's is a stand-in, and slow.
      if (HasFailure() || (GetParam() == Backend::cpu && features > 100)) continue;
      if (check_fused(batch, hidden, features, type, kStates.at(taken % 3))) ++taken;
    }
  };
  for (const Type type : {Type::bf16, Type::f16, Type::e5m2}) {
    for (const Index batch : kBatches) {
      for (const Index hidden : kHiddens) check_widths(batch, hidden, type);
    }
    check_fused(67, 264, 1032, type, kStates.back());
  }
  if (taken == 0) GTEST_SKIP() << "this device has no fused update";
  if (GetParam() == Backend::cpu) return;
  // More tiles than a card has SMs, and then more steps along the batch than a ring has stages.
  EXPECT_TRUE(check_fused(8, 1160, 4104, Type::bf16, kStates[1]));
  EXPECT_TRUE(check_fused(1027, 264, 260, Type::e5m2, kStates[1]));
  EXPECT_TRUE(check_fused(1027, 264, 520, Type::f16, kStates[1]));
}

INSTANTIATE_TEST_SUITE_P(Train, AdamOp, testing::Values(Backend::cpu, Backend::cuda), backend_name);

}  // namespace
}  // namespace gemmscope::test
