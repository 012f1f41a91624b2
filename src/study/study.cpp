#include "study/study.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/os.hpp"
#include "core/peaks.hpp"
#include "study/meter.hpp"
#include "study/pipeline.hpp"
#include "study/trial.hpp"

namespace gemmscope {
namespace {

std::string data_source(const Plan& plan) {
  const Fill fill = plan.options.fill;
  if (plan.mlp && !plan.mlp->pixels.empty()) return plan.mlp->pixel_source;
  if (plan.mlp && fill == Fill::normal) return "synthetic images";
  return fmt::format("synthetic, {}", name_of(fill));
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

Run begin_run(const Plan& plan, Device& device, const Warn& warn) {
  const StudyOptions& options = plan.options;
  Run run{.device = device.info(),
          .budget = options.budget,
          .goal = options.goal,
          .prices = options.prices};
  if (options.energy) try_meter(run, plan, device, warn);
  run.ceilings = device.measure_ceilings();
  run.peaks = choose_peaks(run.device, *run.ceilings);
  run.context.insert({{"data_source", data_source(plan)},
                      {"seed", std::to_string(options.seed)},
                      {"fill", std::string(name_of(options.fill))},
                      {"timing_mode", options.timing.sustained ? "sustained" : "burst"},
                      {"cache_mode", options.timing.warm ? "warm" : "cold"}});
  if (options.tune_cache) run.context["tuned"] = "true";
  return run;
}

/// Makes each group's operands. The MLP's are made once, for the largest batch.
class Supply {
 public:
  Supply(const Plan& plan, Device& device) : plan_(&plan), device_(&device) {}

  Inputs inputs_of(const Group& group) {
    const StudyOptions& options = plan_->options;
    if (!plan_->mlp) {
      const Problem& problem = group.trials.front().layers.front();
      return gemm_inputs(*device_, {problem.m, problem.n, problem.k}, options.fill, options.seed);
    }
    if (!mlp_) mlp_ = mlp_inputs(*device_, *plan_->mlp, batch(), options.fill, options.seed);
    if (group.case_name != "layer2") return *mlp_;
    if (!hidden_) {
      const Problem first{.m = batch(),
                          .n = plan_->mlp->hidden,
                          .k = plan_->mlp->features,
                          .precision = &precision_named("fp32"),
                          .epilogue = Epilogue::bias_relu};
      hidden_ = hidden_activations(*device_, plan_->references, first, *mlp_);
    }
    return {.x = *hidden_, .layers = {mlp_->layers.back()}};
  }

 private:
  [[nodiscard]] std::int64_t batch() const { return std::ranges::max(plan_->mlp->batches); }

  const Plan* plan_;
  Device* device_;
  std::optional<Inputs> mlp_;
  std::optional<Matrix> hidden_;
};

std::vector<Outcome> run_group(Lab& lab, const Group& group, const Inputs& inputs,
                               std::span<const Result> earlier) {
  const Reference original(*lab.device, lab.plan->references, group.trials.front().layers, inputs,
                           Type::f32);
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

void hand_over_logits(std::span<const Outcome> outcomes, const Listener& listener) {
  const Outcome* best = nullptr;
  for (const Outcome& outcome : outcomes) {
    if (outcome.logits.empty() || outcome.row.status != Status::ok) continue;
    if (!best || outcome.row.time_us() < best->row.time_us()) best = &outcome;
  }
  if (best && listener.logits) listener.logits(best->logits, best->row);
}

}  // namespace

Run run_study(const Plan& plan, Device& device, const Listener& listener) {
  const Warn warn = [&](std::string_view message) {
    if (listener.warning) listener.warning(message);
  };
  Run run = begin_run(plan, device, warn);
  if (listener.started) listener.started(run);

  std::optional<TuneCache> cache;
  if (plan.options.tune_cache) {
    cache.emplace(*plan.options.tune_cache, os::program_stamp(),
                  fmt::format("{}, {} cores", run.device.name, run.device.cores), warn);
  }
  Lab lab{.device = &device,
          .plan = &plan,
          .peaks = run.peaks,
          .warn = warn,
          .cache = cache ? &*cache : nullptr,
          .meters_energy = run.idle_watts.has_value()};
  Supply supply(plan, device);

  for (std::size_t done = 0; done < plan.groups.size() && !os::interrupted(); ++done) {
    const Group& group = plan.groups[done];
    if (listener.progress) {
      listener.progress(done, plan.groups.size(), group.case_name + '/' + group.size);
    }
    const std::vector<Outcome> outcomes =
        run_group(lab, group, supply.inputs_of(group), run.results);
    if (os::interrupted()) break;
    for (const Outcome& outcome : outcomes) run.results.push_back(outcome.row);
    if (listener.group_done) listener.group_done(std::span(run.results).last(outcomes.size()), run);
    hand_over_logits(outcomes, listener);
  }
  return run;
}

}  // namespace gemmscope
