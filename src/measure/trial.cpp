#include "measure/trial.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "core/errors.hpp"
#include "os/os.hpp"
#include "core/results/throttle.hpp"
#include "cases/gemm/choice.hpp"
#include "verify/emulate.hpp"
#include "verify/plugins/watched_call.hpp"
#include "measure/meter.hpp"
#include "verify/verifier.hpp"
#include "verify/plugins/plugin_checks.hpp"

namespace gemmscope {
namespace {

constexpr double kIdleSeconds = 2;

/// A row that has passed its first check.
struct Entry {
  Outcome* outcome;
  WatchedCall watch;
  Verifier verifier;
  Call call;
  Recording recording;
};

/// No call of the row's problem can be quicker, on any unit.
double least_seconds(const Row& row, const Peaks& peaks) {
  double tflops = 0;
  for (const auto& [unit, peak] : peaks.compute) tflops = std::max(tflops, peak.tflops);
  return std::max(tflops > 0 ? row.flops / (tflops * 1e12) : 0,
                  peaks.dram_gbps > 0 ? row.least_bytes / (peaks.dram_gbps * 1e9) : 0);
}

Fault beyond_peak(const Row& row, const Problem& last, const Peaks& peaks, bool warm) {
  // Cards boost past the datasheet's clock, and a ceiling measured on a busy machine is far too
  // low.
  constexpr double kOverDatasheet = 1.3;
  constexpr double kOverMeasured = 4;
  const double time_us = row.time_us();
  if (time_us <= 0) return "the timer saw no time pass";
  const Rates rates = rates_of(row, time_us, peaks);
  if (rates.compute_sol_pct) {
    const Peak& peak = peaks.compute.at(row.unit);
    if (rates.tflops > peak.tflops * (peak.measured ? kOverMeasured : kOverDatasheet)) {
      return fmt::format("{:.4g} TFLOPS is beyond the {} peak of {:.4g}, so it cannot be true",
                         rates.tflops, name_of(row.unit), peak.tflops);
    }
  }
  // What is written may still be in the cache when the burst ends, so only reads count.
  const auto written = static_cast<double>(elements(last.rows(), last.n) * size_of(last.y.type));
  const double read_gbps = rates.gbps * (1 - (written / row.least_bytes));
  if (!warm && !peaks.measured && read_gbps > peaks.dram_gbps * kOverDatasheet) {
    return fmt::format("{:.4g} GB/s is beyond the DRAM's peak of {:.4g}, so it cannot be true",
                       read_gbps, peaks.dram_gbps);
  }
  return std::nullopt;
}

void note_format_errors(Row& row, const Output& y, std::int64_t n, const Reference& original) {
  const Distance distance = distance_between(y, original.fp32());
  row.mse = distance.mean_square;
  row.max_abs_error = distance.worst;
  row.rel_error = relative_error(y, n, original.fp64());
}

void keep_logits(const Lab& lab, std::span<const Problem> layers, const Output& y,
                 Outcome& outcome) {
  if (layers.size() == 1 || !lab.plan->mlp.value().keep_logits) return;
  outcome.logits.resize(y.size());
  for (std::size_t i = 0; i < y.size(); ++i) outcome.logits[i] = static_cast<float>(y[i]);
}

void note_losses(Lab& lab, Row& row, std::span<const OperandRangeErrors> operands) {
  if (operands.empty()) return;
  row.losses = total_of(operands);
  std::ranges::for_each(lab.loss_warnings.about(row, operands), lab.warn);
}

class TrialRun {
 public:
  TrialRun(Lab& lab, OperandPool& pool, const Reference& original, const Reference& rounded)
      : lab_(&lab), pool_(&pool), original_(&original), rounded_(&rounded) {}

  void enter(const Kernel& kernel, Outcome& outcome) {
    Row& row = outcome.row;
    try {
      const std::vector<Candidate> candidates = shortlist(kernel, *pool_, timing(), lab_->cache);
      const bool raced = kernel.role == Role::vendor || lab_->cache != nullptr;
      if (const Fault fault = raced ? pool_->repair_inputs() : Fault()) {
        reject(row, Status::wrong, *fault);
        return;
      }
      const WatchedCall watch(kernel.watchdog, row);
      if (watch.is_plugin()) {
        enter_plugin(candidates.front(), watch, outcome);
      } else {
        enter_first_right(candidates, watch, outcome);
      }
    } catch (const Unsupported& refusal) {
      reject(row, Status::skipped, refusal.what());
    } catch (const OutOfMemory& refusal) {
      reject(row, Status::skipped, refusal.what());
    } catch (const DeviceError& error) {
      throw DeviceError(fmt::format("{} [{}]: {}", row.name(), row.label, error.what()));
    }
  }

  void time() {
    std::vector<TimedRow> rows;
    rows.reserve(entries_.size());
    for (const Entry& entry : entries_)
      rows.push_back({&entry.outcome->row, &entry.recording});
    time_rows(*lab_, rows);
  }

  void meter() {
    for (const Entry& entry : entries_) {
      Row& row = entry.outcome->row;
      if (row.status == Status::ok)
        row.energy = meter(entry.call, entry.watch, row.time_us() * 1e-6);
    }
  }

  /// What a caller who holds X in FP32 pays to use this precision. It is the same for every row.
  void time_cast(const Matrix& x) {
    if (entries_.empty() || pool_->layers().front().x.type == Type::f32) return;
    const Call cast = [&](int index, Stream /*stream*/) {
      pool_->cast_input(static_cast<std::size_t>(index) % pool_->set_count(), x);
    };
    const double seconds = probe(*pool_, cast, timing(), std::numeric_limits<double>::infinity());
    // A verdict adds the cast to the row, so a stall here spoils it as one in the row would.
    const bool crowded =
        std::ranges::count(pool_->device().telemetry().throttle_reasons, kCrowded) > 0;
    const std::optional<Energy> energy = meter(cast, WatchedCall(), seconds);
    for (const Entry& entry : entries_) {
      Row& row = entry.outcome->row;
      if (row.status == Status::ok) row.cast_us = 1e6 * seconds;
      if (crowded && !is_crowded(row)) row.throttle_reasons.emplace_back(kCrowded);
      if (row.energy && energy) row.energy->cast_joules = energy->joules;
    }
  }

  /// A kernel can be right once and then go wrong, as when it leaves a counter or a workspace
  /// dirty.
  void check_again() {
    if (entries_.empty()) return;
    const Fault tampered = pool_->repair_inputs();
    bool explained = false;
    for (Entry& entry : entries_) {
      Row& row = entry.outcome->row;
      const Recording& recording = entry.recording;
      if (const Fault fault = entry.verifier.check(recording.burst, recording.calls)) {
        reject(
            row, Status::wrong,
            "after timing, " + (entry.watch.is_plugin() ? name_relapse(*pool_, *fault) : *fault));
        explained = true;
      } else if (const Fault stale = entry.watch.is_plugin()
                                         ? check_plugin_again(entry.call, entry.watch, *pool_, *rounded_)
                                         : Fault()) {
        reject(row, Status::wrong, "after timing, " + *stale);
      } else if (const Fault untrue =
                     beyond_peak(row, pool_->layers().back(), lab_->peaks, timing().warm)) {
        reject(row, Status::wrong, *untrue);
      } else if (pool_->device().info().backend == Backend::cuda) {
        entry.watch.run(2, [&] {
          row.call_us = 1e6 * enqueue_seconds(pool_->device(), entry.call, row.time_us() * 1e-6);
        });
      }
    }
    if (tampered) blame_a_plugin(*tampered);
    if (!tampered || explained) return;
    for (const Entry& entry : entries_) {
      reject(entry.outcome->row, Status::wrong, "during timing, this or a rival: " + *tampered);
    }
  }

 private:
  [[nodiscard]] const Timing& timing() const { return lab_->plan->options.timing; }

  /// With bursts of its own, since an eviction's energy could not be told from that of the calls.
  [[nodiscard]] std::optional<Energy> meter(const Call& call, const WatchedCall& watch,
                                            double call_seconds) const {
    if (!lab_->meters_energy) return std::nullopt;
    const int calls = size_bursts(call_seconds, {.sustained = true}).calls;
    return energy_of(*lab_, watch.record(pool_->device(), call, calls, timing().mode()), calls);
  }

  /// Its rivals were timed on changed inputs, and must run again without it.
  void blame_a_plugin(const std::string& tampered) const {
    const Entry* suspect = nullptr;
    for (const Entry& entry : entries_) {
      if (!entry.watch.is_plugin()) continue;
      if (suspect == nullptr || entry.outcome->row.status == Status::wrong) suspect = &entry;
    }
    if (suspect) suspect->watch.abandon("during timing, " + tampered);
  }

  void enter_plugin(Candidate candidate, const WatchedCall& watch, Outcome& outcome) {
    Row& row = outcome.row;
    row.label = candidate.label;
    const auto [fault, bound] = check_plugin(candidate.prepare(), watch, *pool_, *rounded_);
    if (fault) {
      reject(row, Status::wrong, *fault);
      return;
    }
    const Unit fastest = candidate.units.front();
    if (bound != fastest) candidate.label += ", FP16 sums";
    candidate.units = {bound};
    enter_first_right({&candidate, 1}, watch, outcome);
    row.unit = fastest;
    if (row.status == Status::wrong) row.reason = name_relapse(*pool_, row.reason);
  }

  void enter_first_right(std::span<const Candidate> candidates, const WatchedCall& watch,
                         Outcome& outcome) {
    Row& row = outcome.row;
    Fault first_fault;
    for (const Candidate& candidate : candidates) {
      row.label = candidate.label;
      row.unit = candidate.units.front();
      const Call call = candidate.prepare();
      const Burst once = watch.record(pool_->device(), call, 1);
      Verifier verifier(*pool_, *rounded_, candidate.units);
      if (const Fault fault = verifier.check(once, 1)) {
        if (!first_fault) first_fault = fault;
        continue;
      }
      if (first_fault) {
        lab_->warn(fmt::format("{}: passed over [{}], which is faster but wrong: {}", row.name(),
                               candidates.front().label, *first_fault));
      }
      note_accuracy(verifier.output(), outcome);
      const double seconds = once();
      Recording recording;
      watch.run(1, [&] { recording = record_bursts(*pool_, call, seconds, timing()); });
      recording.burst = watch.around(recording.burst, recording.calls);
      entries_.push_back({&outcome, watch, verifier, call, recording});
      row.status = Status::ok;
      return;
    }
    row.label = candidates.front().label;
    reject(row, Status::wrong, first_fault.value());
  }

  void note_accuracy(const Output& y, Outcome& outcome) const {
    note_errors(outcome.row, y, pool_->layers().back().n, *original_, *rounded_);
    // Its sums were equal, and `y` is only their nearest floats.
    if (pool_->layers().back().y.type == Type::i32) outcome.row.kernel_error = 0;
    keep_logits(*lab_, pool_->layers(), y, outcome);
  }

  Lab* lab_;
  OperandPool* pool_;
  const Reference* original_;
  const Reference* rounded_;
  std::vector<Entry> entries_;
};

void run_kernels(Lab& lab, const Trial& trial, const Inputs& inputs, const Reference& original,
                 std::vector<Outcome>& outcomes) {
  Device& device = *lab.device;
  std::vector<std::size_t> willing;
  for (std::size_t i = 0; i < trial.kernels.size(); ++i) {
    const PluginWatchdog* watchdog = trial.kernels[i]->watchdog;
    if (const auto ruling = watchdog ? watchdog->ruling(outcomes[i].row) : std::nullopt) {
      reject(outcomes[i].row, ruling->status, ruling->reason);
      continue;
    }
    const Refusal refusal = refusal_of(*trial.kernels[i], trial.layers, device.info());
    outcomes[i].row.reason = refusal.value_or("");
    if (!refusal) willing.push_back(i);
  }
  if (willing.empty()) return;

  std::optional<Reference> own;
  if (rounding_for(*trial.layers.front().precision) == Rounding::stored) {
    own.emplace(device, lab.plan->references, trial.layers, inputs, Rounding::stored);
    for (const std::size_t i : willing) note_losses(lab, outcomes[i].row, own->losses());
  }
  const Reference& rounded = own ? *own : original;
  if (const Refusal overflow = rounded.overflow(trial.layers)) {
    skip_the_rest(outcomes, *overflow);
    return;
  }
  OperandPool pool(device, trial.layers, inputs,
          sets_wanted(lab.plan->options.timing, least_seconds(outcomes[0].row, lab.peaks)));
  TrialRun run(lab, pool, original, rounded);
  for (const std::size_t i : willing) {
    if (!os::interrupted()) run.enter(*trial.kernels[i], outcomes[i]);
  }
  if (!os::interrupted()) run.time();
  if (!os::interrupted()) run.check_again();
  if (!os::interrupted()) run.meter();
  if (!os::interrupted()) run.time_cast(inputs.x);
}

void run_emulation(Lab& lab, const Trial& trial, const Inputs& inputs, const Reference& original,
                   Outcome& outcome) {
  const Emulation emulation = emulate(*lab.device, lab.plan->references, trial.layers, inputs);
  Row& row = outcome.row;
  note_losses(lab, row, emulation.losses);
  if (emulation.overflow) {
    reject(row, Status::skipped, *emulation.overflow);
    return;
  }
  row.status = Status::accuracy_only;
  row.reason = "no kernel runs it on this device";
  note_format_errors(row, {.floats = emulation.y}, trial.layers.back().n, original);
  keep_logits(lab, trial.layers, {.floats = emulation.y}, outcome);
}

void note_pruning(const Lab& lab, const Trial& trial, const Inputs& inputs,
                  const Reference& original, std::vector<Outcome>& outcomes) {
  std::optional<double> error;
  for (Outcome& outcome : outcomes) {
    if (!outcome.row.rel_error) continue;
    if (!error)
      error = pruning_error(*lab.device, lab.plan->references, trial.layers, inputs, original);
    outcome.row.prune_error = error;
  }
}

}  // namespace

void note_errors(Row& row, const Output& y, std::int64_t n, const Reference& original,
                 const Reference& rounded) {
  note_format_errors(row, y, n, original);
  row.kernel_error = relative_error(y, n, rounded.fp64());
}

void time_rows(Lab& lab, std::span<const TimedRow> rows) {
  if (rows.empty()) return;
  Device& device = *lab.device;
  const Timing& timing = lab.plan->options.timing;
  if (!timing.sustained) {
    std::vector<const Recording*> recordings;
    for (const TimedRow& timed : rows) recordings.push_back(timed.recording);
    const double wake = device.now() - lab.last_busy > kIdleSeconds ? kWakeSeconds : 0;
    const double asked = timing.warmup_seconds * static_cast<double>(rows.size());
    warm_up(device, recordings, std::max(wake, asked));
  }
  take_samples(device, rows, timing);
  lab.last_busy = device.now();
}

std::optional<Energy> energy_of(const Lab& lab, const Burst& burst, int calls) {
  if (!lab.meters_energy || os::interrupted()) return std::nullopt;
  try {
    return measure_energy(*lab.device, burst, calls, lab.plan->options.window_seconds);
  } catch (const Unsupported& reason) {
    lab.warn(fmt::format("a row's energy is left out: {}", reason.what()));
    return std::nullopt;
  }
}

std::vector<Outcome> run_trial(Lab& lab, const Group& group, const Trial& trial,
                               const Inputs& inputs, const Reference& original) {
  std::vector<Outcome> outcomes = blank_outcomes(group, trial);
  try {
    run_kernels(lab, trial, inputs, original, outcomes);
    if (trial.emulated) run_emulation(lab, trial, inputs, original, outcomes.back());
    if (trial.layers.front().precision->sparse() && !os::interrupted()) {
      note_pruning(lab, trial, inputs, original, outcomes);
    }
  } catch (const OutOfMemory& error) {
    skip_the_rest(outcomes, error.what());
  }
  return outcomes;
}

}  // namespace gemmscope
