#include "cases/train/fixture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <list>

#include "core/errors.hpp"
#include "core/numeric/hash.hpp"
#include "core/numeric/numbers.hpp"
#include "os/os.hpp"
#include "cases/train/check.hpp"

namespace gemmscope {
namespace {

/// Large enough that the checked update shows in FP32. The time does not depend on it.
constexpr Adam kAdam{.rate = 1e-6F};
/// Thousands of timed steps at that rate would switch a small layer's units off for good.
constexpr float kTimedPace = 1e-6F;

/// A row that has passed its first check.
struct Entry {
  Row* row;
  Method method;
  Step step;
  Burst once;
  std::uint64_t checksum = 0;  ///< Of the step that passed.
  Recording recording;
  Fault relapse;
};

class TrialRun {
 public:
  TrialRun(Lab& lab, const StepTrial& trial, const StepReference& reference)
      : lab_(&lab),
        device_(lab.device),
        reference_(&reference),
        model_(*lab.device, trial.shape, *trial.precision) {}

  void enter(const Method& method, Row& row) {
    restart();
    const auto* x = reinterpret_cast<const float*>(reference_->inputs().x.data.get());
    const Step step(model_, method, x, {.adam = kAdam, .race = row.vendor});
    row.label = step.label();
    row.unit = step.units().front();
    const Burst once = record(step, 1);
    restart();
    once();
    const Judgement judgement = judge(step, *reference_);
    if (judgement.fault) {
      reject(row, Status::wrong, *judgement.fault);
      return;
    }
    live_at_first_ = live_gradients(step);
    std::list<Entry> own{{&row, method, step, once, checksum()}};
    Entry& entry = own.front();
    entry.recording = size_bursts(once(), lab_->plan->options.timing);
    entry.recording.burst = watched(entry, entry.recording.calls);
    // Only now, since recording may have thrown.
    entries_.splice(entries_.end(), own);
    row.status = Status::ok;
    row.rel_error = judgement.rel_error;
    row.kernel_error = judgement.kernel_error;
  }

  void time() {
    if (entries_.empty()) return;
    std::vector<TimedRow> rows;
    for (const Entry& entry : entries_) rows.push_back({entry.row, &entry.recording});
    restart();
    time_rows(*lab_, rows);
    if (os::interrupted()) return;
    // The rows share their weights, so a collapse has flattered them all.
    entries_.front().recording.burst();
    if (const Fault fault = collapse(entries_.front().step)) {
      for (Entry& entry : entries_) entry.relapse = entry.relapse.value_or(*fault);
    }
  }

  void finish() {
    for (Entry& entry : entries_) {
      if (os::interrupted()) return;
      Row& row = *entry.row;
      if (lab_->meters_energy && !entry.relapse) meter(entry);
      if (!entry.relapse) check_again(entry);
      if (entry.relapse) {
        reject(row, Status::wrong, "after timing, " + *entry.relapse);
        row.energy.reset();
      } else {
        time_phases(entry);
      }
    }
  }

 private:
  void restart() {
    model_.restart(reference_->inputs().layers);
    model_.write_labels(labels_for(model_.shape(), lab_->plan->options.seed, 0));
  }

  [[nodiscard]] Burst record(const Step& step, int calls) const {
    return device_->record([step](int /*index*/, Stream stream) { step.run(stream); }, calls,
                           lab_->plan->options.timing.mode());
  }

  /// Gradients of zero draw little power, and a step that overflows leaves Adam out. So outside its
  /// time each burst gets new labels and keeps its loss scale, and its updates are counted.
  Burst watched(Entry& entry, int calls) {
    return [this, &entry, calls, burst = calls == 1 ? entry.once : record(entry.step, calls)] {
      model_.write_labels(labels_for(model_.shape(), lab_->plan->options.seed, ++turn_));
      StepState before = model_.read_state();
      before.streak = 0;
      before.pace = kTimedPace;
      model_.write_state(before);
      const double seconds = burst();
      const StepState after = model_.read_state();
      if (after.steps - before.steps == calls) return seconds;
      entry.relapse = fmt::format("only {} of {} steps made an update, at a loss of {:.4g}",
                                  after.steps - before.steps, calls, after.loss);
      restart();
      return seconds;
    };
  }

  /// How many of the first hidden gradients are finite and not zero.
  [[nodiscard]] std::int64_t live_gradients(const Step& step) const {
    std::vector<float> values(
        std::min<std::size_t>(elements(model_.shape().hidden, step.padded()), 1U << 18U));
    std::vector<std::byte> raw(values.size() * size_of(model_.type()));
    device_->download(raw.data(), model_.hidden_gradient, raw.size());
    decode(raw.data(), model_.type(), values);
    return std::ranges::count_if(values, [](float value) { return std::isnormal(value); });
  }

  /// `step` ran last.
  [[nodiscard]] Fault collapse(const Step& step) const {
    // Rows differ in their padding, and the few units of a tiny layer may all go off by chance.
    const std::int64_t live = live_gradients(step);
    if (live >= (live_at_first_ / 16) - 1) return std::nullopt;
    return fmt::format("the gradients have collapsed: {} of a sample were not zero, and now {} are",
                       live_at_first_, live);
  }

  void meter(Entry& entry) {
    const int calls = size_bursts(entry.row->time_us() * 1e-6, {.sustained = true}).calls;
    restart();
    entry.row->energy = energy_of(*lab_, watched(entry, calls), calls);
    if (entry.row->energy && !entry.relapse) entry.relapse = collapse(entry.step);
  }

  [[nodiscard]] std::uint64_t checksum() const {
    std::uint64_t sum = 0;
    for (const Parameter& part : {model_.w1, model_.b1, model_.w2, model_.b2}) {
      for (const float* array : {part.value, part.mean, part.square}) {
        sum = split_mix(sum, device_->checksum(array, part.count * sizeof(float)));
      }
      if (part.copy) sum = split_mix(sum, device_->checksum(part.copy, part.count * 2));
    }
    return sum;
  }

  /// A kernel can be right once and then go wrong. Bits that have passed need no second look.
  void check_again(Entry& entry) {
    restart();
    entry.once();
    if (checksum() != entry.checksum) entry.relapse = judge(entry.step, *reference_).fault;
  }

  void time_phases(const Entry& entry) const {
    const Step& step = entry.step;
    const auto us = [&](Phase phase) -> std::optional<double> {
      if (!step.has(phase)) return std::nullopt;
      return 1e6 * quick_seconds(*device_, [&](Stream stream) { step.run(phase, stream); });
    };
    entry.row->cast_us = us(Phase::cast).value_or(0);
    entry.row->phases = {
        .forward_us = us(Phase::forward).value(),
        .backward_us = us(Phase::backward).value(),
        .gradient_us = us(Phase::gradient),
        .adam_us = us(Phase::adam).value(),
        .peak_bytes = step_bytes(model_.shape(), model_.precision(), entry.method.extras())};
  }

  Lab* lab_;
  Device* device_;
  const StepReference* reference_;
  Model model_;
  std::list<Entry> entries_;  ///< Each one's burst points to it.
  std::uint64_t turn_ = 0;
  std::int64_t live_at_first_ = 0;
};

}  // namespace

std::vector<std::int32_t> labels_for(const StepShape& shape, std::uint64_t seed,
                                     std::uint64_t turn) {
  const std::uint64_t key = split_mix(split_mix(seed, 4), turn);
  std::vector<std::int32_t> labels(shape.batch);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    labels[i] = static_cast<std::int32_t>(split_mix(key, i) % shape.classes);
  }
  return labels;
}

std::vector<Row> blank_rows(const StepTrial& trial, const DeviceInfo& device) {
  const StepShape& shape = trial.shape;
  const auto batch = static_cast<double>(shape.batch);
  const auto features = static_cast<double>(shape.features);
  const auto hidden = static_cast<double>(shape.hidden);
  // Adam reads and writes a value and two moments. The forward pass reads four bytes more, or two
  // of a copy that must be written too.
  constexpr double kBytesPerWeight = 28;
  std::vector<Row> rows;
  rows.reserve(trial.methods.size());
  for (const Method& method : trial.methods) {
    rows.push_back({.case_name = "train",
                    .size = std::to_string(shape.batch),
                    .precision = std::string(trial.precision->name),
                    .kernel = method.name,
                    .vendor = method.gemms->role == Role::vendor,
                    .status = Status::skipped,
                    .reason = refusal_of(method, shape, *trial.precision, device).value_or(""),
                    .unit = trial.precision->unit,
                    .m = shape.batch,
                    .n = shape.hidden,
                    .k = shape.features,
                    .flops = 2 * batch * hidden * ((2 * features) + (3 * shape.classes)),
                    .least_bytes = (kBytesPerWeight * hidden * (features + shape.classes)) +
                                   (4 * batch * features)});
  }
  return rows;
}

void skip_for_memory(const StepTrial& trial, std::span<Row> rows, const DeviceInfo& device) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].reason.empty() || rows[i].phases) continue;
    reject(rows[i], Status::skipped,
           "it " + memory_shortage(trial.methods[i], trial.shape, *trial.precision, device));
  }
}

void run_step_trial(Lab& lab, const StepTrial& trial, const StepReference& reference,
                    std::span<Row> rows) {
  const DeviceInfo& device = lab.device->info();
  if (std::ranges::count(rows, "", &Row::reason) == 0) return;
  try {
    TrialRun run(lab, trial, reference);
    for (std::size_t i = 0; i < rows.size() && !os::interrupted(); ++i) {
      Row& row = rows[i];
      try {
        if (row.reason.empty()) run.enter(trial.methods[i], row);
      } catch (const Unsupported& refusal) {
        reject(row, Status::skipped, refusal.what());
      } catch (const OutOfMemory&) {
        skip_for_memory({trial.shape, trial.precision, {trial.methods[i]}}, {&row, 1}, device);
      } catch (const DeviceError& error) {
        throw DeviceError(fmt::format("{} [{}]: {}", row.name(), row.label, error.what()));
      }
    }
    if (!os::interrupted()) run.time();
    run.finish();
  } catch (const OutOfMemory&) {
    skip_for_memory(trial, rows, device);
  }
}

}  // namespace gemmscope
