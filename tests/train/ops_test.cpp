// Each device's StepOps against FP64 on the host, at awkward sizes. Every operation runs as a
// recorded call, twice, and every array lies between guards.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/host_transfers.hpp"
#include "core/numeric/hash.hpp"
#include "core/numeric/numbers.hpp"
#include "core/ops/step_ops.hpp"
#include "train/host.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope::test {
namespace {

using Floats = std::vector<float>;
using Index = std::int64_t;

constexpr std::array<Index, 4> kBatches{1, 3, 67, 130};
constexpr std::array<Index, 3> kHiddens{1, 100, 264};
constexpr std::array<Index, 3> kFeatures{77, 520, 1032};
constexpr std::array kTypes{Type::f32, Type::f16, Type::bf16};
constexpr float kInfinity = std::numeric_limits<float>::infinity();

Index padded_of(Index batch) { return (batch + 7) / 8 * 8; }

/// Expected values, each with the error that it may have.
struct Expected {
  explicit Expected(Index count) : values(count), slack(count) {}

  /// Adds a term of an FP32 sum, which is itself right to within `share` of `size`.
  void add(Index place, double term, double size, double share = 2e-5) {
    values[place] += term;
    slack[place] += share * std::abs(size);
  }

  std::vector<double> values;
  std::vector<double> slack;
};

testing::AssertionResult agree(const Floats& got, const Expected& expected, Index columns) {
  for (Index i = 0; i < std::ssize(got); ++i) {
    if (std::abs(got[i] - expected.values[i]) <= expected.slack[i]) continue;
    return testing::AssertionFailure()
           << '[' << i / columns << ", " << i % columns << "] is " << got[i] << ", not "
           << expected.values[i] << " within " << expected.slack[i];
  }
  return testing::AssertionSuccess();
}

/// The operands of one Head on the host.
struct Batch {
  Head head;
  Floats activations;
  Floats w2;
  Floats logits;
  std::vector<std::int32_t> labels;
  float scale = 1;
};

struct Moments {
  Floats value;
  Floats mean;
  Floats square;
};

class Ops : public OnDevice {
 protected:
  static constexpr std::size_t kGuard = 1024;
  static constexpr std::byte kPoison{0xFF};  ///< NaN in every type.

  void* poisoned(std::size_t bytes) {
    const Buffer buffer = device->allocate(bytes + (2 * kGuard));
    device->fill(buffer.get(), kPoison, bytes + (2 * kGuard));
    arrays.emplace_back(buffer, bytes);
    return buffer.get() + kGuard;
  }
  float* poisoned_floats(Index count) { return static_cast<float*>(poisoned(count * 4)); }

  template <typename Number>
  Number* put(const std::vector<Number>& numbers) {
    void* data = poisoned(numbers.size() * sizeof(Number));
    device->upload(data, numbers.data(), numbers.size() * sizeof(Number));
    return static_cast<Number*>(data);
  }
  void* put(const Floats& values, Type type) {
    std::vector<std::byte> bytes(values.size() * size_of(type));
    encode(values, type, bytes.data());
    return put(bytes);
  }
  StepState* put(const StepState& state) { return put(std::vector{state}); }

  Floats get(const void* data, Index count, Type type = Type::f32) const {
    std::vector<std::byte> bytes(count * size_of(type));
    device->download(bytes.data(), data, bytes.size());
    Floats values(count);
    decode(bytes.data(), type, values);
    return values;
  }
  StepState get(const StepState* state) const { return download_numbers(*device, state, 1)[0]; }

  /// Normal values that `type` holds exactly.
  Floats normal(Index count, float deviation = 1, Type type = Type::f32) {
    Floats values(count);
    filled(Fill::normal, ++key, deviation)(0, values);
    for (float& value : values) value = round_to(type, value);
    return values;
  }

  void run(const Work& work, int calls = 2) const {
    device->record([work](int, Stream stream) { work(stream); }, calls, {})();
  }

  /// Checks the guards of every array so far, and frees them.
  void finish() {
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      for (const std::size_t offset : {std::size_t{0}, kGuard + arrays[i].second}) {
        const auto guard = download_numbers(*device, arrays[i].first.get() + offset, kGuard);
        EXPECT_EQ(std::ranges::count(guard, kPoison), kGuard)
            << "written " << (offset == 0 ? "before" : "after") << " array " << i;
      }
    }
    arrays.clear();
  }

  Batch make_batch(Index batch, Index padded, Index hidden, int classes, Type type) {
    Batch made{.head = {batch, padded, hidden, classes, type},
               .activations = normal(batch * hidden, 1, type),
               .w2 = normal(classes * hidden, 0.25),
               .logits = normal(batch * classes, 2),
               .scale = type == Type::f16 ? 512.0F : 1.0F};
    for (float& value : made.activations) value = std::max(value, 0.0F);
    // Softmax must not take the power of a logit as it is.
    for (int c = 0; c < classes; ++c) made.logits[c] += 128;
    for (Index i = 0; i < batch; ++i) {
      made.labels.push_back(i % 5 == 2 ? -1 : static_cast<int>(split_mix(key, i) % classes));
    }
    return made;
  }

  Head run_head(const Batch& batch) {
    Head head = batch.head;
    head.activations = put(batch.activations, head.type);
    head.w2 = put(batch.w2);
    head.logits = put(batch.logits);
    head.labels = put(batch.labels);
    head.hidden_gradient = poisoned(head.hidden * head.padded * size_of(head.type));
    head.b1_gradient = poisoned_floats(head.hidden);
    head.w2_gradient = poisoned_floats(head.classes * head.hidden);
    head.b2_gradient = poisoned_floats(head.classes);
    head.state = put(StepState{.loss = 9, .loss_scale = batch.scale, .steps = 3});
    run(ops.head(head, *device));
    return head;
  }

  void check_head(const Batch& given) {
    const Head head = run_head(given);
    const Index hidden = head.hidden;
    const int classes = head.classes;
    const auto labelled = static_cast<double>(head.batch - std::ranges::count(given.labels, -1));
    const double unit = given.scale / labelled;
    const Format format = format_of(head.type);
    Expected back(hidden * head.padded);
    Expected b1(hidden);
    Expected w2(classes * hidden);
    Expected b2(classes);
    double loss = 0;
    for (Index i = 0; i < head.batch; ++i) {
      if (given.labels[i] < 0) continue;
      const auto power = [&](int c) { return std::exp(double{given.logits[(i * classes) + c]}); };
      double total = 0;
      for (int c = 0; c < classes; ++c) total += power(c);
      loss -= std::log(power(given.labels[i]) / total) / labelled;
      for (int c = 0; c < classes; ++c) {
        const double slope = unit * ((power(c) / total) - (c == given.labels[i] ? 1 : 0));
        b2.add(c, slope, unit);
        for (Index j = 0; j < hidden; ++j) {
          const double active = given.activations[(i * hidden) + j];
          const double weight = active > 0 ? given.w2[(c * hidden) + j] : 0;
          w2.add((c * hidden) + j, slope * active, unit * active);
          back.add((j * head.padded) + i, slope * weight, unit * weight);
        }
      }
      for (Index j = 0; j < hidden; ++j) {
        // The gradient of b1 may add up these as they are stored.
        const Index place = (j * head.padded) + i;
        if (back.slack[place] == 0) continue;
        back.slack[place] += (format.roundoff * std::abs(back.values[place])) + format.smallest;
        b1.add(j, back.values[place], back.slack[place], 1);
      }
    }
    EXPECT_TRUE(
        agree(get(head.hidden_gradient, hidden * head.padded, head.type), back, head.padded));
    EXPECT_TRUE(agree(get(head.b1_gradient, hidden), b1, hidden));
    EXPECT_TRUE(agree(get(head.w2_gradient, classes * hidden), w2, hidden));
    EXPECT_TRUE(agree(get(head.b2_gradient, classes), b2, classes));
    EXPECT_THAT(get(head.state),
                testing::FieldsAre(testing::FloatNear(static_cast<float>(loss), 1e-4F), given.scale,
                                   0, 3, 0, 0, 1));
    finish();
  }

  /// As after `steps` updates.
  Moments make_moments(Index count, int steps) {
    const float size = steps == 0 ? 0 : 0.1F;
    Moments moments{normal(count, 0.1F), normal(count, size), normal(count, size)};
    for (float& square : moments.square) square *= square;
    return moments;
  }

  Parameter put(const Moments& moments, Type type) {
    return {.count = std::ssize(moments.value),
            .value = put(moments.value),
            .mean = put(moments.mean),
            .square = put(moments.square),
            .copy = type == Type::f32 ? nullptr : put(moments.value, type),
            .copy_type = type == Type::f32 ? Type::bf16 : type};
  }

  /// `scaled` is the gradient times the loss's scale.
  void check_update(const Moments& before, const Parameter& after, const Expected& scaled,
                    const StepState& state, Index columns) const {
    const Moments got{get(after.value, after.count), get(after.mean, after.count),
                      get(after.square, after.count)};
    if (after.copy != nullptr) {
      Expected copy(after.count);
      for (Index i = 0; i < after.count; ++i)
        copy.values[i] = round_to(after.copy_type, got.value[i]);
      EXPECT_TRUE(agree(get(after.copy, after.count, after.copy_type), copy, columns));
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
    Expected value(after.count);
    Expected mean(after.count);
    Expected square(after.count);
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
    const Index padded = padded_of(batch);
    FusedUpdate update{.hidden = hidden,
                       .features = features,
                       .padded = padded,
                       .w1 = {.count = hidden * features, .copy_type = type},
                       .adam = adam};
    if (ops.refuses_fused(update, device->info())) return false;
    const auto operand = [&](Index rows) {
      Floats values = normal(rows * padded, 1, type);
      for (Index i = 0; i < rows * padded; ++i) values[i] = i % padded < batch ? values[i] : 0;
      return values;
    };
    const Floats back = operand(hidden);
    const Floats x = operand(features);
    Expected gradient(hidden * features);
    for (Index i = 0; i < hidden * features; ++i) {
      const float* a = &back[i / features * padded];
      const float* b = &x[i % features * padded];
      for (Index p = 0; p < batch; ++p) gradient.add(i, double{a[p]} * b[p], a[p] * b[p], 4e-6);
      gradient.slack[i] += 0x1p-8 * std::abs(gradient.values[i]);
    }
    const Moments before = make_moments(hidden * features, state.steps);
    update.hidden_gradient = put(back, type);
    update.x_transposed = put(x, type);
    update.w1 = put(before, type);
    update.state = put(state);
    const LabelledWork fused = ops.fused_update(update, *device);
    run(fused.work, 1);
    check_update(before, update.w1, gradient, state, features);
    const Moments between{get(update.w1.value, update.w1.count),
                          get(update.w1.mean, update.w1.count),
                          get(update.w1.square, update.w1.count)};
    SCOPED_TRACE("the second call");
    run(fused.work, 1);
    check_update(between, update.w1, gradient, state, features);
    finish();
    return true;
  }

  static constexpr std::array<StepState, 4> kStates{{{},
                                                     {.loss_scale = 64, .steps = 7, .pace = 0.5F},
                                                     {.loss_scale = 4, .steps = 5000},
                                                     {.overflow = 1, .steps = 2}}};

  /// Large enough an epsilon to show where it is added.
  Adam adam{.rate = 0.01F, .epsilon = 1e-3F};
  std::uint64_t key = 0;
  std::vector<std::pair<Buffer, std::size_t>> arrays;
};

TEST_P(Ops, GatherNormalizesThePickedImagesToTheBit) {
  constexpr Index kImages = 9;
  const Normalization normalize{0.45F, 0.25F};
  for (const Index batch : kBatches) {
    for (const Index features : kFeatures) {
      SCOPED_TRACE(testing::Message() << batch << " by " << features);
      std::vector<std::uint8_t> pixels(kImages * features);
      for (std::uint8_t& pixel : pixels) pixel = static_cast<std::uint8_t>(split_mix(1, ++key));
      std::vector<std::int32_t> picks(batch);
      for (std::int32_t& pick : picks) pick = static_cast<int>(split_mix(1, ++key) % kImages);
      Expected x(batch * features);
      for (Index i = 0; i < batch * features; ++i) {
        x.values[i] = normalize(pixels[(picks[i / features] * features) + (i % features)]);
      }
      float* out = poisoned_floats(batch * features);
      run(ops.gather({put(pixels), put(picks), batch, features, normalize.mean, normalize.std, out},
                     *device));
      EXPECT_TRUE(agree(get(out, batch * features), x, features));
      finish();
    }
  }
}

TEST_P(Ops, CastRoundsTransposesAndPads) {
  const auto check = [&](Cast cast, bool plain, bool transposed) {
    SCOPED_TRACE(testing::Message() << name_of(cast.type) << ", " << cast.batch << " by "
                                    << cast.features << ", padded to " << cast.padded);
    const Floats x = normal(cast.batch * cast.features);
    Expected as_is(cast.batch * cast.features);
    Expected turned(cast.features * cast.padded);
    for (Index i = 0; i < std::ssize(x); ++i) {
      as_is.values[i] = turned.values[(i % cast.features * cast.padded) + (i / cast.features)] =
          round_to(cast.type, x[i]);
    }
    cast.x = put(x);
    if (plain) cast.plain = poisoned(x.size() * size_of(cast.type));
    if (transposed) cast.transposed = poisoned(turned.values.size() * size_of(cast.type));
    run(ops.cast(cast, *device));
    EXPECT_TRUE(plain ? agree(get(cast.plain, std::ssize(x), cast.type), as_is, cast.features)
                      : testing::AssertionSuccess());
    EXPECT_TRUE(transposed ? agree(get(cast.transposed, std::ssize(turned.values), cast.type),
                                   turned, cast.padded)
                           : testing::AssertionSuccess());
    finish();
  };
  for (const Type type : kTypes) {
    for (const Index batch : kBatches) {
      for (const Index features : kFeatures) {
        Cast cast{.batch = batch, .features = features, .type = type, .padded = padded_of(batch)};
        check(cast, true, true);
        check(cast, false, true);
        cast.padded = batch;
        check(cast, true, false);
        check(cast, true, true);
      }
    }
  }
}

TEST_P(Ops, HeadGivesTheLossAndGradients) {
  int turn = 0;
  for (const Type type : kTypes) {
    for (const Index batch : kBatches) {
      for (const Index hidden : kHiddens) {
        for (const Index padded : {batch, padded_of(batch)}) {
          for (const int classes : {10, 1 + (turn++ * 7 % kMostClasses)}) {
            SCOPED_TRACE(testing::Message()
                         << name_of(type) << ", batch " << batch << " in " << padded << ", hidden "
                         << hidden << ", classes " << classes);
            check_head(make_batch(batch, padded, hidden, classes, type));
            if (HasFailure()) return;
          }
        }
      }
    }
  }
}

TEST_P(Ops, HeadTakesABatchOfManyBlocks) {
  check_head(make_batch(1027, 1032, 520, 10, Type::bf16));
}

TEST_P(Ops, HeadReportsOneHiddenGradientThatFp16CannotHold) {
  for (const Type type : kTypes) {
    Batch batch = make_batch(67, 72, 264, 10, type);
    for (Index i = 0; i < 67; ++i) batch.activations[(i * 264) + 263] = i == 66 ? 1 : 0;
    batch.labels[66] = 9;
    batch.logits[(66 * 10) + 9] = -20;
    batch.w2.back() = 1e9;
    const StepState state = get(run_head(batch).state);
    EXPECT_EQ(state.overflow != 0, type == Type::f16) << name_of(type);
    EXPECT_TRUE(std::isfinite(state.loss));
    finish();
  }
}

TEST_P(Ops, HeadReportsALossThatIsNotFinite) {
  for (const Type type : kTypes) {
    for (const float logit : {kInfinity, std::numeric_limits<float>::quiet_NaN()}) {
      Batch batch = make_batch(130, 136, 100, 10, type);
      std::ranges::fill(batch.activations, 0);
      batch.logits.back() = logit;
      const StepState state = get(run_head(batch).state);
      EXPECT_NE(state.overflow, 0) << name_of(type) << ' ' << logit;
      EXPECT_FALSE(std::isfinite(state.loss));
      finish();
    }
  }
}

TEST_P(Ops, AdamFollowsItsFormulaUnlessTheStepOverflowed) {
  for (const Type type : kTypes) {
    for (const Index count : {1, 10, 77, 1032, 264 * 517}) {
      for (const StepState& state : kStates) {
        SCOPED_TRACE(testing::Message()
                     << count << " values, copy in " << name_of(type) << ", after " << state.steps);
        Floats gradient = normal(count);
        gradient[count / 2] = count > 1 ? 0 : 1;
        Expected exact(count);
        exact.values.assign(gradient.begin(), gradient.end());
        const Moments before = make_moments(count, state.steps);
        const Parameter parameter = put(before, type);
        run(ops.adam(parameter, put(gradient), adam, put(state), *device), 1);
        check_update(before, parameter, exact, state, count);
        finish();
      }
    }
  }
}

TEST_P(Ops, AdvanceCountsStepsAndMovesTheScale) {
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

TEST_P(Ops, FusedUpdateIsAdamOnTheProduct) {
  if (ops.fused_update == nullptr) GTEST_SKIP() << "this back end has no fused update";
  std::size_t taken = 0;
  const auto check_widths = [&](Index batch, Index hidden, Type type) {
    for (const Index features : kFeatures) {
      // The CPU's is a stand-in, and slow.
      if (HasFailure() || (GetParam() == Backend::cpu && features > 100)) continue;
      if (check_fused(batch, hidden, features, type, kStates.at(taken % 3))) ++taken;
    }
  };
  for (const Type type : {Type::bf16, Type::f16}) {
    for (const Index batch : kBatches) {
      for (const Index hidden : kHiddens) check_widths(batch, hidden, type);
    }
    check_fused(67, 264, 1032, type, kStates.back());
  }
  if (taken == 0) GTEST_SKIP() << "this device has no fused update";
  if (GetParam() == Backend::cpu) return;
  // More tiles than a card has SMs, and then more steps along the batch than a ring has stages.
  EXPECT_TRUE(check_fused(8, 1160, 4104, Type::bf16, kStates[1]));
  EXPECT_TRUE(check_fused(1027, 264, 520, Type::f16, kStates[1]));
}

INSTANTIATE_TEST_SUITE_P(Train, Ops, testing::Values(Backend::cpu, Backend::cuda), backend_name);

}  // namespace
}  // namespace gemmscope::test
