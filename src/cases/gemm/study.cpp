#include "cases/gemm/study.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/cases/predictions.hpp"
#include "core/errors.hpp"
#include "os/os.hpp"
#include "core/peaks.hpp"
#include "verify/operands/calibrate.hpp"
#include "measure/session.hpp"
#include "measure/meter.hpp"
#include "cases/pipeline/case.hpp"
#include "cases/mlp/scoring.hpp"
#include "cases/mlp/trained.hpp"
#include "measure/trial.hpp"

namespace gemmscope {
namespace {

std::string data_source(const Plan& plan) {
  const Fill fill = plan.options.fill;
  if (plan.mlp && !plan.mlp->pixels.empty()) return plan.mlp->pixel_source;
  if (plan.mlp && fill == Fill::normal) return "synthetic images";
  return fmt::format("synthetic, {}", name_of(fill));
}

std::string calibration_source(const Plan& plan) {
  if (!plan.mlp) return "X itself";
  const MlpOptions& mlp = *plan.mlp;
  const std::int64_t count = mlp.calibration_count();
  if (!mlp.training_pixels.empty())
    return fmt::format("{} images of {}", count, mlp.training_source);
  return fmt::format("{} synthetic images", count);
}

/// Records how scales are chosen, and warns of options that no row heeds.
void note_scales(Run& run, const Plan& plan, const Warn& warn) {
  const Quantizing& asked = plan.options.quantizing;
  const auto has_scales = [](const Problem& layer) {
    return layer.precision->scales_w() && !layer.precision->microscaled;
  };
  if (plan.has(has_scales)) {
    run.context["scales"] = asked.scaling ? name_of(*asked.scaling) : "default";
  } else if (asked.scaling) {
    warn("--scales has no effect: it is for fp8, fp8-e5m2, int8, w8a16 and w4a16");
  }
  if (plan.has(needs_calibration)) {
    run.context["calibration"] = asked.percentile ? fmt::format("{}", *asked.percentile) : "max";
    run.context["calibration_source"] = calibration_source(plan);
  } else if (plan.has(&Problem::has_row_scales)) {
    run.context["calibration"] = "dynamic";
  } else if (asked.percentile || asked.dynamic) {
    warn("--calibrate has no effect: it is for fp8, fp8-e5m2 and int8");
  }
  if (asked.fast_accum && !plan.has(&Problem::fast_accum)) {
    warn("--fast-accum has no effect: it is for fp8 and fp8-e5m2");
  }
}

void note_network(Run& run, const MlpOptions& mlp, const Warn& warn) {
  run.context.insert({{"weights", mlp.network_source},
                      {"weights_hash", hash_of(*mlp.network)},
                      {"normalization", fmt::format("mean {}, std {}", mlp.mean, mlp.std)}});
  if (!mlp.is_scored())
    warn("accuracy needs --data: without labelled images, no row has predictions");
}

/// Idle power, whose measurement also shows whether there is a counter.
void try_meter(Run& run, const Plan& plan, Device& device, const Warn& warn) {
  const double window = plan.options.window_seconds;
  try {
    run.idle_watts = watch_power(device, window / 2).watts;
  } catch (const Unsupported& reason) {
    run.context["no_energy"] = reason.what();
    warn(fmt::format("energy is left out{}: {}",
                     run.goal == Goal::energy ? ", and the verdict ranks by time" : "",
                     reason.what()));
    run.goal = Goal::time;
    return;
  }
  const std::size_t rows = plan.row_names().size();
  if (const double minutes = static_cast<double>(rows) * energy_duration(window) / 60;
      minutes > 2) {
    warn(fmt::format("the energy of {} rows takes about {:.0f} minutes to measure", rows, minutes));
  }
}

/// Makes each group's operands. The MLP's are made once, for the largest batch.
class Supply {
 public:
  Supply(const Plan& plan, Device& device)
      : plan_(&plan), device_(&device), calibrates_(plan.has(needs_calibration)) {}

  Inputs inputs_of(const Group& group) {
    const StudyOptions& options = plan_->options;
    const std::optional<double> percentile = options.quantizing.percentile;
    if (!plan_->mlp) {
      const Problem& problem = group.trials.front().layers.front();
      Inputs inputs =
          gemm_inputs(*device_, {problem.rows(), problem.n, problem.k}, options.fill, options.seed);
      if (calibrates_) calibrate(*device_, {}, inputs, inputs.x, percentile);
      return inputs;
    }
    if (!mlp_) {
      Inputs inputs = mlp_inputs(*device_, *plan_->mlp, batch(), options.fill, options.seed);
      if (calibrates_) {
        calibrate(*device_, plan_->references, inputs,
                  calibration_images(*device_, *plan_->mlp, options.fill, options.seed),
                  percentile);
      }
      mlp_ = std::move(inputs);
    }
    if (group.case_name != "layer2") return *mlp_;
    if (!second_)
      second_ = mlp_->second_layer(hidden_activations(*device_, plan_->references, *mlp_));
    return *second_;
  }

 private:
  [[nodiscard]] std::int64_t batch() const { return std::ranges::max(plan_->mlp->batches); }

  const Plan* plan_;
  Device* device_;
  bool calibrates_;
  std::optional<Inputs> mlp_;
  std::optional<Inputs> second_;
};

std::vector<Outcome> run_group(Lab& lab, const Group& group, const Inputs& inputs,
                               std::span<const Row> earlier) {
  const Reference original(*lab.device, lab.plan->references, group.trials.front().layers, inputs,
                           Rounding::none);
  std::vector<Outcome> outcomes;
  for (const Trial& trial : group.trials) {
    if (os::interrupted()) break;
    std::ranges::move(trial.transfers.empty()
                          ? run_trial(lab, group, trial, inputs, original)
                          : run_pipeline(lab, group, trial, inputs, original, earlier),
                      std::back_inserter(outcomes));
  }
  return outcomes;
}

std::vector<Outcome> run_if_it_fits(Lab& lab, const Group& group, Supply& supply, Scorer& scorer,
                                    std::span<const Row> earlier) {
  if (group.too_large) return skip_group(group, "it " + *group.too_large);
  return run_or_skip(group, [&] {
    const Inputs inputs = supply.inputs_of(group);
    std::vector<Outcome> outcomes = run_group(lab, group, inputs, earlier);
    if (group.case_name == "mlp" && lab.plan->mlp->is_scored())
      scorer.score(group, inputs, outcomes);
    return outcomes;
  });
}

void hand_over_logits(std::span<const Outcome> outcomes, const Observer& observer) {
  const Outcome* best = nullptr;
  for (const Outcome& outcome : outcomes) {
    if (outcome.logits.empty()) continue;
    // An emulated row is its trial's last, and only there if no other ran.
    if (outcome.row.status == Status::accuracy_only) best = &outcome;
    if (outcome.row.status != Status::ok) continue;
    if (!best || outcome.row.time_us() < best->row.time_us()) best = &outcome;
  }
  if (best && observer.logits) observer.logits(best->logits, best->row);
}

}  // namespace

Run begin_run(const Plan& plan, Device& device, const Warn& warn) {
  const StudyOptions& options = plan.options;
  Run run{.device = device.info(),
          .budget = options.budget,
          .budget_top1 = options.budget_top1,
          .goal = options.goal,
          .prices = options.prices,
          .workloads = plan.workloads};
  if (options.energy) try_meter(run, plan, device, warn);
  run.ceilings = device.measure_ceilings();
  run.peaks = choose_peaks(run.device, *run.ceilings);
  run.context.insert({{"data_source", data_source(plan)},
                      {"seed", std::to_string(options.seed)},
                      {"fill", std::string(name_of(options.fill))},
                      {"timing_mode", options.timing.sustained ? "sustained" : "burst"},
                      {"cache_mode", options.timing.warm ? "warm" : "cold"}});
  const bool overlaps = options.timing.back_to_back && run.device.backend == Backend::cuda;
  run.context[kSpacingKey] = overlaps ? kBackToBack : kSpaced;
  if (options.timing.dry_run) run.context[kDryRunKey] = "true";
  // The names of the MLP's rows do not hold it.
  if (plan.mlp) run.context["hidden"] = std::to_string(plan.mlp->hidden);
  if (plan.mlp && plan.mlp->network) note_network(run, *plan.mlp, warn);
  if (options.tune_cache) run.context["tuned"] = "true";
  note_scales(run, plan, warn);
  return run;
}

Run run_study(const Plan& plan, Device& device, const Observer& observer) {
  Run run = begin_run(plan, device, observer.warning);
  // Logits are in no result file, so their rows must run again.
  Observer relay = observer;
  if (plan.mlp && plan.mlp->keep_logits && observer.keeper.kept) {
    relay.keeper.kept = [&](const std::string& name) {
      return name.starts_with("mlp/") ? std::vector<Row>() : observer.keeper.kept(name);
    };
  }
  begin_groups(run, device, relay);

  std::optional<TuneCache> cache;
  if (plan.options.tune_cache) {
    cache.emplace(*plan.options.tune_cache, os::program_stamp(),
                  fmt::format("{}, {} cores", run.device.name, run.device.cores), observer.warning);
  }
  Lab lab{.device = &device,
          .plan = &plan,
          .peaks = run.peaks,
          .warn = observer.warning,
          .cache = cache ? &*cache : nullptr,
          .meters_energy = run.idle_watts.has_value()};
  Supply supply(plan, device);
  Scorer scorer(lab);

  for (std::size_t done = 0; done < plan.groups.size() && !os::interrupted(); ++done) {
    const Group& group = plan.groups[done];
    const std::string name = group.name();
    if (observer.progress) observer.progress(done, plan.groups.size(), name);
    add_group(run, device, relay, name, [&] {
      const std::vector<Outcome> outcomes = run_if_it_fits(lab, group, supply, scorer, run.rows);
      if (const auto correct = scorer.reference_correct()) {
        run.context[kReferenceCorrectKey] = std::to_string(*correct);
      }
      hand_over_logits(outcomes, observer);
      return rows_of(outcomes);
    });
  }
  return run;
}

}  // namespace gemmscope
