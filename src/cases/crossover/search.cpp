// Measures the sizes that the search asks for, each as a trial of an ordinary study.

#include "cases/crossover/search.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "os/os.hpp"
#include "verify/operands/calibrate.hpp"
#include "measure/session.hpp"
#include "measure/trial.hpp"

namespace gemmscope {
namespace {

/// Leaves a search, which has no other way out.
struct Interrupted : std::exception {};

std::string_view precision_of(const Trial& trial) { return trial.layers.front().precision->name; }

/// Empty if no size gave a reading, which is not the same as never winning.
std::optional<Crossover> search(const SearchRange& range, const Advantage& advantage) {
  bool any = false;
  Crossover found = find_crossover(range, [&](std::int64_t size) {
    std::vector<double> readings = advantage(size);
    any = any || !readings.empty();
    return readings;
  });
  return any ? std::optional(std::move(found)) : std::nullopt;
}

class SweepRun {
 public:
  SweepRun(const SweepPlan& plan, Lab& lab, Run& run, const SweepListener& observer)
      : sweep_(plan.sweep),
        trials_(plan.plan.groups.front().trials),
        lab_(&lab),
        run_(&run),
        listener_(&observer),
        peaks_(run.peaks),
        ceilings_(run.ceilings.value()) {}

  SweepResult answer() && {
    SweepResult result{.sweep = sweep_};
    for (const Trial& trial : trials_.subspan(1)) result.findings.push_back(when_it_pays(trial));
    for (const Trial& trial : trials_) result.findings.push_back(when_compute_bound(trial));
    std::ranges::stable_sort(rows_, {}, &Row::m);
    result.rows = std::move(rows_);
    return result;
  }

 private:
  SweepFinding when_it_pays(const Trial& tensor) {
    const Trial& plain = trials_.front();
    const auto measured = [&](std::int64_t size) {
      measure(size);
      return tensor_readings(best(size, plain), best(size, tensor));
    };
    const auto predicted = [&](std::int64_t size) {
      return predicted_tensor_readings(blank(size, plain), blank(size, tensor), peaks_);
    };
    return find(Question::tensor_pays, tensor, measured, predicted);
  }

  SweepFinding when_compute_bound(const Trial& trial) {
    measure(sweep_.range.last);
    const Peaks rates = attainable(ceilings_, best(sweep_.range.last, trial));
    const auto measured = [&](std::int64_t size) {
      measure(size);
      return compute_readings(best(size, trial), rates);
    };
    const auto predicted = [&](std::int64_t size) {
      return predicted_compute_readings(blank(size, trial), peaks_);
    };
    return find(Question::compute_bound, trial, measured, predicted);
  }

  [[nodiscard]] SweepFinding find(Question question, const Trial& trial, const Advantage& measured,
                                  const Advantage& predicted) const {
    const SearchRange exact{
        .first = sweep_.range.first, .last = sweep_.range.last, .margin = 0, .resolution = 0};
    return {.question = question,
            .precision = std::string(precision_of(trial)),
            .measured = search(sweep_.range, measured),
            .predicted = search(exact, predicted)};
  }

  [[nodiscard]] Trial trial_at(std::int64_t size, Trial trial) const {
    const Shape shape = sweep_.shape_at(size);
    Problem& problem = trial.layers.front();
    problem.m = shape.m;
    problem.n = shape.n;
    problem.k = shape.k;
    return trial;
  }

  [[nodiscard]] Group group_at(std::int64_t size) const {
    Group group{.case_name = sweep_.case_name, .size = to_string(sweep_.shape_at(size))};
    for (const Trial& trial : trials_) group.trials.push_back(trial_at(size, trial));
    return group;
  }

  /// A row with its work and its unit, but no time.
  [[nodiscard]] Row blank(std::int64_t size, const Trial& trial) const {
    return blank_outcomes({}, trial_at(size, trial)).front().row;
  }

  /// Valid until the next `measure`.
  [[nodiscard]] const Row* best(std::int64_t size, const Trial& trial) const {
    return cheapest(rows_, size, precision_of(trial));
  }

  /// Adds the rows of `size`, unless another question has asked for them. Every precision runs,
  /// whichever is in question, or a result file would give a verdict on a part of the group.
  void measure(std::int64_t size) {
    if (!measured_.insert(size).second) return;
    const Group group = group_at(size);
    const std::string name = group.name();
    if (listener_->progress) listener_->progress(name);
    const auto rows = add_group(*run_, *lab_->device,
                                {.warning = listener_->warning, .keeper = listener_->keeper}, name,
                                [&] { return rows_of(run_group(group, size)); });
    if (rows.empty()) throw Interrupted();
    rows_.insert(rows_.end(), rows.begin(), rows.end());
  }

  std::vector<Outcome> run_group(const Group& group, std::int64_t size) {
    return run_or_skip(group, [&] {
      const Inputs& inputs = inputs_at(size);
      const Reference original(*lab_->device, lab_->plan->references, group.trials.front().layers,
                               inputs, Rounding::none);
      std::vector<Outcome> outcomes;
      for (const Trial& trial : group.trials) {
        if (os::interrupted()) break;
        std::ranges::move(run_trial(*lab_, group, trial, inputs, original),
                          std::back_inserter(outcomes));
      }
      return outcomes;
    });
  }

  /// A batch takes the first rows of the largest, so one set of weights serves the whole sweep.
  const Inputs& inputs_at(std::int64_t size) {
    if (inputs_ && !sweep_.square) return *inputs_;
    inputs_.reset();
    const StudyOptions& options = lab_->plan->options;
    const Shape shape = sweep_.shape_at(sweep_.square ? size : sweep_.range.last);
    return inputs_.emplace(gemm_inputs(*lab_->device, shape, options.fill, options.seed));
  }

  Sweep sweep_;
  std::span<const Trial> trials_;
  Lab* lab_;
  Run* run_;
  const SweepListener* listener_;
  Peaks peaks_;
  Peaks ceilings_;

  std::set<std::int64_t> measured_;
  std::vector<Row> rows_;
  std::optional<Inputs> inputs_;
};

}  // namespace

Run run_sweeps(std::span<const SweepPlan> plans, Device& device, const SweepListener& observer) {
  Run run = begin_run({.options = plans.front().plan.options}, device, observer.warning);
  if (std::ranges::any_of(plans,
                          [](const SweepPlan& plan) { return plan.plan.has(needs_calibration); })) {
    run.context.insert({{"calibration", "max"}, {"calibration_source", "X itself"}});
  }
  begin_groups(
      run, device,
      {.started = observer.started, .warning = observer.warning, .keeper = observer.keeper});

  Lab lab{.device = &device, .peaks = run.peaks, .warn = observer.warning};
  for (const SweepPlan& plan : plans) {
    lab.plan = &plan.plan;
    try {
      const SweepResult result = SweepRun(plan, lab, run, observer).answer();
      // They were added in the order of the search.
      std::ranges::copy(result.rows, run.rows.end() - std::ssize(result.rows));
      if (observer.sweep_done) observer.sweep_done(result, run);
    } catch (const Interrupted&) {
      break;
    }
  }
  return run;
}

}  // namespace gemmscope
