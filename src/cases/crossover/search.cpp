// Measures the sizes that the search asks for, each as a trial of an ordinary study.

#include "cases/crossover/search.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "cases/gemm/study.hpp"

namespace gemmscope {
namespace {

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

/// A batch takes the first rows of the largest, so one set of weights serves a whole sweep of them.
std::shared_ptr<GemmStudy> study_of(const SweepPlan& plan) {
  const auto make_inputs = [plan, shared = std::optional<Inputs>()](
                               Device& device, const GroupPlan& group) mutable {
    if (plan.sweep.square) return seeded_inputs(device, group, plan.options);
    if (!shared) shared = seeded_inputs(device, plan.largest, plan.options);
    return *shared;
  };
  return std::make_shared<GemmStudy>(plan.references, make_inputs);
}

class SweepRun {
 public:
  SweepRun(const SweepPlan& plan, Session& session)
      : sweep_(plan.sweep),
        trials_(plan.largest.trials),
        session_(&session),
        study_(study_of(plan)),
        peaks_(session.current().peaks),
        ceilings_(session.current().ceilings.value()) {}

  SweepResult answer() && {
    SweepResult result{.sweep = sweep_};
    for (const TrialPlan& trial : trials_.subspan(1))
      result.findings.push_back(when_it_pays(trial));
    for (const TrialPlan& trial : trials_) result.findings.push_back(when_compute_bound(trial));
    std::ranges::stable_sort(rows_, {}, &Row::m);
    result.rows = std::move(rows_);
    return result;
  }

 private:
  SweepFinding when_it_pays(const TrialPlan& tensor) {
    const TrialPlan& plain = trials_.front();
    const auto measured = [&](std::int64_t size) {
      measure(size);
      return tensor_readings(best(size, plain), best(size, tensor));
    };
    const auto predicted = [&](std::int64_t size) {
      return predicted_tensor_readings(blank(size, plain), blank(size, tensor), peaks_);
    };
    return find(Question::tensor_pays, tensor, measured, predicted);
  }

  SweepFinding when_compute_bound(const TrialPlan& trial) {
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

  [[nodiscard]] SweepFinding find(Question question, const TrialPlan& trial,
                                  const Advantage& measured, const Advantage& predicted) const {
    const SearchRange exact{
        .first = sweep_.range.first, .last = sweep_.range.last, .margin = 0, .resolution = 0};
    return {.question = question,
            .precision = std::string(trial.precision().name),
            .measured = search(sweep_.range, measured),
            .predicted = search(exact, predicted)};
  }

  [[nodiscard]] TrialPlan trial_at(std::int64_t size, TrialPlan trial) const {
    const Shape shape = sweep_.shape_at(size);
    Problem& problem = trial.layers.front();
    problem.m = shape.m;
    problem.n = shape.n;
    problem.k = shape.k;
    return trial;
  }

  [[nodiscard]] GroupPlan group_at(std::int64_t size) const {
    GroupPlan group{.case_name = sweep_.case_name, .size = to_string(sweep_.shape_at(size))};
    for (const TrialPlan& trial : trials_) group.trials.push_back(trial_at(size, trial));
    return group;
  }

  /// A row with its work and its unit, but no time.
  [[nodiscard]] Row blank(std::int64_t size, const TrialPlan& trial) const {
    return pending_row({}, trial_at(size, trial).layers, "");
  }

  /// Valid until the next `measure`.
  [[nodiscard]] const Row* best(std::int64_t size, const TrialPlan& trial) const {
    return cheapest(rows_, size, trial.precision().name);
  }

  /// Adds the rows of `size`, unless another question has asked for them. Every precision runs,
  /// whichever is in question, or a result file would give a verdict on a part of the group.
  void measure(std::int64_t size) {
    if (!measured_.insert(size).second) return;
    const std::span<const Row> rows = session_->measure(study_->group(group_at(size)));
    rows_.insert(rows_.end(), rows.begin(), rows.end());
  }

  Sweep sweep_;
  std::span<const TrialPlan> trials_;
  Session* session_;
  std::shared_ptr<GemmStudy> study_;
  Peaks peaks_;
  Peaks ceilings_;

  std::set<std::int64_t> measured_;
  std::vector<Row> rows_;
};

}  // namespace

Case sweeps_case(std::span<const SweepPlan> plans) {
  Case planned{.options = plans.front().options};
  std::vector<GroupPlan> groups;
  for (const SweepPlan& plan : plans) {
    planned.groups.push_back(study_of(plan)->group(groups.emplace_back(plan.largest)));
  }
  planned.describe = [options = planned.options, groups](Run& run, const Warn& warn) {
    describe_gemms(run, options, groups, "X itself", warn);
  };
  return planned;
}

SweepResult search_sweep(const SweepPlan& plan, Session& session) {
  SweepResult result = SweepRun(plan, session).answer();
  // They were added in the order of the search.
  std::ranges::copy(result.rows, session.current().rows.end() - std::ssize(result.rows));
  return result;
}

}  // namespace gemmscope
