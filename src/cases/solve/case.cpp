#include "cases/solve/case.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <list>
#include <map>

#include "analysis/rows.hpp"
#include "core/errors.hpp"
#include "os/os.hpp"
#include "cases/solve/check.hpp"
#include "measure/session.hpp"
#include "measure/meter.hpp"
#include "measure/sampler.hpp"

namespace gemmscope {
namespace {

/// Of the worst right-hand side: ‖x − truth‖∞ / ‖truth‖∞.
double forward_error(const System& system, Vector x) {
  std::ranges::transform(x, system.truth, x.begin(), std::minus());
  const auto n = static_cast<std::size_t>(system.n);
  double worst = 0;
  for (std::size_t first = 0; first < x.size(); first += n) {
    worst = std::max(worst, largest({&x[first], n}) / largest({&system.truth[first], n}));
  }
  return worst;
}

/// One row's solver. Its first answer, which also warms it up, is checked, and so is any later one
/// that differs from it.
class Entrant {
 public:
  Entrant(Row& row, const System& system, Device& device, const Timing& timing)
      : row_(&row),
        system_(&system),
        device_(&device),
        solver_(row.vendor ? direct_solver(device, system.n, system.count())
                           : mixed_solver(device, precision_named(row.precision).operand, system.n,
                                          system.count())) {
    recording_ = size_bursts(solve(), timing, 1);
    recording_.burst = [this] { return solve(); };
    if (row.status != Status::ok) return;
    if (!system.truth.empty()) row.solution->forward_error = forward_error(system, checked_);
    if (system.regression) {
      row.solution->prediction_error = system.regression->prediction_error(checked_);
    }
  }
  Entrant(const Entrant&) = delete;
  Entrant& operator=(const Entrant&) = delete;

  [[nodiscard]] TimedRow timed() const { return {row_, &recording_}; }
  void forget_times() { by_time_.clear(); }

  /// Gives the row the phases of its median solve.
  void finish() {
    if (row_->status != Status::ok || by_time_.empty()) {
      row_->samples.clear();
      return;
    }
    const Solution& middle = std::next(by_time_.begin(), std::ssize(by_time_) / 2)->second;
    row_->solution->prepare_us = middle.prepare_us;
    row_->solution->factor_us = middle.factor_us;
    row_->solution->refine_us = middle.refine_us;
  }

 private:
  double solve() {
    const Answer answer = solver_->solve(system_->matrix(), system_->b);
    if (checked_.empty() && row_->status != Status::wrong) {
      judge_answer(*row_, answer, *device_, system_->matrix(), system_->b);
      checked_ = answer.x;
    } else if (answer.x != checked_) {
      Row again = *row_;
      judge_answer(again, answer, *device_, system_->matrix(), system_->b);
      if (again.status == Status::wrong) *row_ = std::move(again);
    }
    by_time_.emplace(answer.seconds(), answer.solution);
    return answer.seconds();
  }

  Row* row_;
  const System* system_;
  Device* device_;
  std::unique_ptr<Solver> solver_;
  Recording recording_;
  Vector checked_;
  std::multimap<double, Solution> by_time_;
};

/// Runs `work`, and returns why it could not be done.
template <typename Work>
Refusal attempt(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const InputError& error) {
    return error.what();
  } catch (const OutOfMemory& error) {
    return error.what();
  } catch (const Unsupported& error) {
    return error.what();
  }
}

System system_of(const RaceOptions& options, std::int64_t n, double condition, Device& device) {
  if (options.regression) return regression_system(device, n, options.study.seed);
  return spectral_system(device, eigenvalues(options.spectrum, n, condition), options.count,
                         options.study.seed);
}

void meter(const TimedRow& timed, Device& device, double window, const Observer& observer) {
  const auto refusal = attempt([&] {
    timed.row->energy = measure_energy(device, timed.recording->burst, 1, window);
  });
  if (refusal) observer.warning("a row's energy is left out: " + *refusal);
}

std::vector<Row> run_race(const Race& race, const RaceOptions& options, Device& device,
                             bool meters, const Observer& observer) {
  const System system = system_of(options, race.n, race.condition, device);
  Timing timing = options.study.timing;
  // OpenBLAS's threads and oneDNN's each spin for a while after their work, and slow the other's.
  if (device.info().backend == Backend::cpu) timing.interleave = false;

  std::vector<Row> rows = race.rows;
  std::list<Entrant> entrants;
  std::vector<TimedRow> rows;
  std::vector<const Recording*> recordings;
  for (Row& row : rows) {
    if (const auto refusal = attempt([&] { entrants.emplace_back(row, system, device, timing); })) {
      row.reason = *refusal;
    }
    if (row.status != Status::ok) continue;
    rows.push_back(entrants.back().timed());
    recordings.push_back(rows.back().recording);
  }
  // Making the system has left a GPU idle for long enough to lower its clock.
  const double wake = device.info().backend == Backend::cuda ? kWakeSeconds : 0;
  warm_up(device, recordings, std::max(wake, timing.warmup_seconds));
  std::ranges::for_each(entrants, &Entrant::forget_times);
  take_samples(device, rows, timing);
  std::ranges::for_each(entrants, &Entrant::finish);
  for (const TimedRow& timed : rows) {
    if (!meters || !is_timed(*timed.row) || os::interrupted()) continue;
    meter(timed, device, options.study.window_seconds, observer);
  }
  return rows;
}

std::string data_source(const std::vector<Race>& races, const RaceOptions& options) {
  if (options.regression) {
    return fmt::format("Gaussian process, Matern 3/2 kernel, noise {}", kRegressionNoise);
  }
  std::vector<std::string> conditions;
  for (const Race& race : races) {
    const std::string text = condition_text(race.condition);
    if (conditions.empty() || conditions.back() != text) conditions.push_back(text);
  }
  return fmt::format("{} spectrum, condition number {}, {} right-hand side{}",
                     name_of(options.spectrum), fmt::join(conditions, ", "), options.count,
                     options.count == 1 ? "" : "s");
}

}  // namespace

Run run_races(const std::vector<Race>& races, const RaceOptions& options, Device& device,
              const Observer& observer) {
  Run run{.device = device.info(),
          .context = {{"data_source", data_source(races, options)},
                      {"seed", std::to_string(options.study.seed)},
                      {"timing_mode", "burst"}}};
  if (options.study.energy || options.regression) {
    const double window = options.study.window_seconds / 2;
    if (const auto why = attempt([&] { run.idle_watts = watch_power(device, window).watts; })) {
      run.context["no_energy"] = *why;
      observer.warning("energy is left out: " + *why);
    }
  }
  begin_groups(run, device, observer);
  for (std::size_t done = 0; done < races.size() && !os::interrupted(); ++done) {
    const Race& race = races[done];
    const std::string name = race.rows.front().group_name();
    if (observer.progress) observer.progress(done, races.size(), name);
    add_group(run, device, observer, name, [&] {
      std::vector<Row> rows = race.rows;
      const Refusal refusal = race.too_large ? "it " + *race.too_large : attempt([&] {
        rows = run_race(race, options, device, run.idle_watts.has_value(), observer);
      });
      for (Row& row : rows) row.reason = refusal.value_or(row.reason);
      return rows;
    });
  }
  return run;
}

std::vector<Reach> search_reaches(const Run& run, const RaceOptions& options, Device& device) {
  constexpr int kMostDecades = 12;
  // Large enough to have many blocks, and small enough that the search takes a second or two.
  const std::int64_t most = device.info().backend == Backend::cuda ? 8192 : 1024;
  std::map<std::string, std::int64_t> sizes;
  for (const Row& row : run.rows) {
    if (row.vendor || !is_timed(row)) continue;
    sizes[row.precision] = std::clamp(row.n, sizes[row.precision], most);
  }
  RaceOptions single = options;
  single.count = 1;
  std::vector<Reach> reaches;
  for (const auto& [precision, n] : sizes) {
    Reach& reach = reaches.emplace_back(Reach{.precision = precision, .n = n});
    const auto solver = mixed_solver(device, precision_named(precision).operand, n, 1);
    for (int decade = 1; decade <= kMostDecades && !reach.fails && !os::interrupted(); ++decade) {
      const double condition = std::pow(10, decade);
      const System system = system_of(single, n, condition, device);
      // It is refused only a precision that it has stepped up to.
      bool converged = false;
      attempt([&] { converged = !solver->solve(system.matrix(), system.b).stepped_up(); });
      (converged ? reach.converges : reach.fails) = condition;
    }
  }
  return reaches;
}

}  // namespace gemmscope
