#include "cases/pipeline/case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "analysis/rows.hpp"
#include "core/errors.hpp"
#include "os/os.hpp"
#include "core/numeric/statistics.hpp"
#include "cases/gemm/choice.hpp"
#include "cases/pipeline/host_pipeline.hpp"

namespace gemmscope {
namespace {

// Longer than a kernel's burst, so that there are calls enough for the percentiles.
constexpr double kPipelineBurstSeconds = 10e-3;

/// The fastest verified row of the trial's MLP, if there is one.
std::optional<Row> best_mlp_row(const Lab& lab, const Group& group, const Trial& trial,
                                   const Inputs& inputs, const Reference& original,
                                   std::span<const Row> earlier) {
  const auto matches = [&](const Row& row) {
    return row.case_name == "mlp" && row.size == group.size &&
           row.precision == trial.layers.front().precision->name;
  };
  if (const Row* best = fastest(earlier, matches)) return *best;
  if (std::ranges::any_of(earlier, matches)) return std::nullopt;

  Lab unmetered = lab;
  unmetered.meters_energy = false;
  std::vector<Row> rows;
  for (const Outcome& outcome : run_trial(unmetered, {.case_name = "mlp", .size = group.size},
                                          {trial.layers, trial.kernels}, inputs, original)) {
    const Row& row = rows.emplace_back(outcome.row);
    if (row.status != Status::wrong) continue;
    lab.warn(fmt::format("passed over {}, which is wrong: {}", row.name(), row.reason));
  }
  const Row* best = fastest(rows, matches);
  return best ? std::optional(*best) : std::nullopt;
}

double wall_seconds(Device& device, const Inference& inference, bool marked) {
  const double start = device.now();
  inference.run(marked);
  return device.now() - start;
}

/// How many calls of this length give a fair median in little time.
int few_calls(double call_seconds) {
  return static_cast<int>(
      std::clamp(kPipelineBurstSeconds / std::max(call_seconds, 1e-9), 3.0, 25.0));
}

double quick_seconds(Device& device, const Inference& inference) {
  const bool marked = !inference.marks_apart;
  const double first = wall_seconds(device, inference, marked);
  if (first > 4 * kPipelineBurstSeconds) return wall_seconds(device, inference, marked);
  std::vector<double> times(static_cast<std::size_t>(few_calls(first)));
  for (double& time : times) time = wall_seconds(device, inference, marked);
  rest_after(device, first * static_cast<double>(times.size()));
  return median(times);
}

/// A row that has passed its first check, and the calls that it has made.
struct PipelineEntry {
  Row* row;
  Inference inference;
  Recording recording;
  std::vector<double> latencies_us;
  std::vector<Steps> steps;
};

Steps median_steps(std::span<const Steps> calls) {
  Steps steps;
  for (const auto part : {&Steps::h2d_us, &Steps::cast_us, &Steps::kernel_us, &Steps::d2h_us}) {
    std::vector<double> times;
    for (const Steps& call : calls) times.push_back(call.*part);
    steps.*part = median(times);
  }
  return steps;
}

Trip trip_of(PipelineEntry& entry) {
  // The calls before those of the samples were the warm-up.
  std::size_t calls = 0;
  for (const Sample& sample : entry.row->samples) calls += static_cast<std::size_t>(sample.calls);
  const auto latencies = std::span(entry.latencies_us).last(calls);
  if (entry.inference.marks_apart) {
    for (int i = few_calls(entry.row->time_us() * 1e-6); i > 0; --i) {
      entry.inference.run(true);
      entry.steps.push_back(entry.inference.steps());
    }
  }
  return {
      .steps = median_steps(
          std::span(entry.steps).last(entry.inference.marks_apart ? entry.steps.size() : calls)),
      .p50_us = quantile(latencies, 0.5),
      .p95_us = quantile(latencies, 0.95),
      .p99_us = quantile(latencies, 0.99),
      .calls = static_cast<std::int64_t>(calls)};
}

class PipelineRun {
 public:
  PipelineRun(Lab& lab, OperandPool& pool, HostPipeline& pipeline, const Reference& original,
              const Reference& rounded)
      : lab_(&lab), pool_(&pool), pipeline_(&pipeline), original_(&original), rounded_(&rounded) {}

  void enter(Transfer transfer, const Row& mlp, Row& row) {
    try {
      const auto [inference, seconds] = fastest_way(transfer);
      row.label = fmt::format("{}{}{}: {}", mlp.kernel, inference.label.empty() ? "" : ", ",
                              inference.label, inference.config);
      row.unit = inference.units.front();
      row.vendor = mlp.vendor;
      if (const Fault fault = check(inference)) {
        reject(row, Status::wrong, *fault);
        return;
      }
      note_errors(row, {.floats = inference.logits}, pool_->layers().back().n, *original_,
                  *rounded_);
      record(entries_.emplace_back(PipelineEntry{&row, inference}), seconds);
      row.status = Status::ok;
    } catch (const Unsupported& refusal) {
      reject(row, Status::skipped, refusal.what());
    } catch (const OutOfMemory& refusal) {
      reject(row, Status::skipped, refusal.what());
    } catch (const DeviceError& error) {
      throw DeviceError(fmt::format("{}: {}", row.name(), error.what()));
    }
  }

  void time() {
    std::vector<TimedRow> rows;
    for (const PipelineEntry& entry : entries_) rows.push_back({entry.row, &entry.recording});
    time_rows(*lab_, rows);
  }

  void check_again() {
    for (PipelineEntry& entry : entries_) {
      if (const Fault fault = check(entry.inference)) {
        reject(*entry.row, Status::wrong, "after timing, " + *fault);
      } else {
        entry.row->trip = trip_of(entry);
        entry.row->energy = energy_of(*lab_, entry.recording.burst, entry.recording.calls);
      }
    }
  }

 private:
  std::pair<Inference, double> fastest_way(Transfer transfer) {
    std::vector<std::pair<Inference, double>> timed;
    for (const Inference& way : pipeline_->ways(transfer)) {
      timed.emplace_back(way, quick_seconds(pool_->device(), way));
    }
    return std::ranges::min(timed, {}, &std::pair<Inference, double>::second);
  }

  // X is poisoned too, so the check of the inputs holds the upload and the cast to the very bits
  // that the MLP's rows were given.
  Fault check(const Inference& inference) {
    pipeline_->poison(inference);
    inference.run(!inference.marks_apart);
    if (Fault fault = pool_->repair_inputs()) return fault;
    if (Fault fault = pool_->check_guards(0)) return fault;
    return rounded_->check({.floats = inference.logits}, pool_->layers(), inference.units);
  }

  void record(PipelineEntry& entry, double call_seconds) {
    Timing timing = lab_->plan->options.timing;
    if (!timing.burst_seconds && !timing.sustained) timing.burst_seconds = kPipelineBurstSeconds;
    entry.recording = size_bursts(call_seconds, timing);
    entry.recording.wall_clock = true;
    entry.recording.burst = [&entry, &device = pool_->device(), name = entry.row->name()] {
      const bool marked = !entry.inference.marks_apart;
      double total = 0;
      for (int call = 0; call < entry.recording.calls; ++call) {
        const Range range(*device.host_transfers(), name.c_str());
        const double seconds = wall_seconds(device, entry.inference, marked);
        total += seconds;
        entry.latencies_us.push_back(1e6 * seconds);
        if (marked) entry.steps.push_back(entry.inference.steps());
      }
      return total;
    };
  }

  Lab* lab_;
  OperandPool* pool_;
  HostPipeline* pipeline_;
  const Reference* original_;
  const Reference* rounded_;
  std::list<PipelineEntry> entries_;  ///< Each one's burst points to it.
};

HostInput input_of(const Plan& plan, const Inputs& inputs) {
  const MlpOptions& mlp = plan.mlp.value();
  HostInput input{.values = &inputs.x, .normalization = {mlp.mean, mlp.std}};
  if (has_images(mlp, plan.options.fill)) {
    input.pixels = std::bind_front(write_pixels, std::cref(mlp), plan.options.seed);
  }
  return input;
}

}  // namespace

std::vector<Outcome> run_pipeline(Lab& lab, const Group& group, const Trial& trial,
                                  const Inputs& inputs, const Reference& original,
                                  std::span<const Row> earlier) {
  std::vector<Outcome> outcomes = blank_outcomes(group, trial);
  const Precision& precision = *trial.layers.front().precision;
  if (precision.scales_x() || precision.operand == Type::f64) {
    skip_the_rest(outcomes, "host-to-host rows take only activations of 16 or 32 bits");
    return outcomes;
  }
  const std::optional<Row> mlp = best_mlp_row(lab, group, trial, inputs, original, earlier);
  if (!mlp || os::interrupted()) {
    skip_the_rest(outcomes, "no mlp row of this batch and precision was verified");
    return outcomes;
  }
  const Kernel& kernel = **std::ranges::find(trial.kernels, mlp->kernel, &Kernel::name);
  const auto choose = [&](const OperandPool& pool) {
    const auto candidates = shortlist(kernel, pool, lab.plan->options.timing, lab.cache);
    // For the whole batch, the configuration that was verified; a faster one may be wrong.
    const auto known = std::ranges::find(candidates, mlp->label, &Candidate::label);
    const bool whole = pool.layers().front().m == mlp->m;
    return whole && known != candidates.end() ? *known : candidates.front();
  };
  try {
    std::optional<Reference> own;
    if (rounding_for(precision) == Rounding::stored) {
      own.emplace(*lab.device, lab.plan->references, trial.layers, inputs, Rounding::stored);
    }
    OperandPool pool(*lab.device, trial.layers, inputs, 1);
    HostPipeline pipeline(pool, input_of(*lab.plan, inputs), choose);
    PipelineRun run(lab, pool, pipeline, original, own ? *own : original);
    for (std::size_t i = 0; i < outcomes.size() && !os::interrupted(); ++i) {
      run.enter(trial.transfers[i], *mlp, outcomes[i].row);
    }
    if (!os::interrupted()) run.time();
    if (!os::interrupted()) run.check_again();
  } catch (const Unsupported& refusal) {
    skip_the_rest(outcomes, refusal.what());
  } catch (const OutOfMemory& refusal) {
    skip_the_rest(outcomes, refusal.what());
  }
  return outcomes;
}

}  // namespace gemmscope
