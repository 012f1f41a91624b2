#include "analysis/gate/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <string_view>
#include <utility>

#include "analysis/gate/noise.hpp"
#include "analysis/rows.hpp"
#include "core/errors.hpp"
#include "core/numeric/statistics.hpp"

namespace gemmscope {
namespace {

/// The chance that noise fails a whole comparison. Each row gets an equal share of it.
constexpr double kFalseAlarm = 0.01;

/// Below FP32's own rounding, an error doubles when one sum is reordered.
constexpr double kNegligibleError = std::numeric_limits<float>::epsilon();

/// An error that grows by this factor fails. Sound algorithms of one precision differ by up to 7
/// in the study, so a row that ran as another gets the second.
constexpr double kErrorFactor = 2;
constexpr double kErrorFactorAcrossAlgorithms = 10;

/// A greater slowdown is no pass, whatever may explain it.
constexpr double kMostExcused = 0.25;

constexpr std::size_t kLeastForScatter = 8;

bool has_time(const RecordedRow* row) { return row != nullptr && row->status == Status::ok; }

bool is_wrong(const RecordedRow* row) { return row != nullptr && row->status == Status::wrong; }

bool is_paired(const RowChange& row) { return has_time(row.base) && has_time(row.next); }

bool is_accuracy_only(const RecordedRow* row) {
  return row != nullptr && row->status == Status::skipped && row->rel_error;
}

bool is_paired_by_error(const RowChange& row) {
  return is_accuracy_only(row.base) && is_accuracy_only(row.next);
}

/// The base's rows, then those that only the new run has.
std::vector<RowChange> pair_rows(const RecordedRun& base, const RecordedRun& next) {
  std::vector<RowChange> rows;
  std::map<std::string_view, std::size_t> places;
  for (const RecordedRow& row : base.rows) {
    places.emplace(row.name, rows.size());
    rows.push_back({.base = &row});
  }
  for (const RecordedRow& row : next.rows) {
    const auto place = places.find(row.name);
    (place == places.end() ? rows.emplace_back() : rows[place->second]).next = &row;
  }
  // A row that the base could not vouch for, and that does not run now, has lost nothing.
  std::erase_if(rows, [](const RowChange& row) {
    return !has_time(row.base) && !has_time(row.next) && !is_wrong(row.next) &&
           !is_paired_by_error(row);
  });
  return rows;
}

void require_common_work(const std::vector<RowChange>& rows) {
  bool any = false;
  for (const RowChange& row : rows) {
    if (row.base == nullptr || row.next == nullptr) continue;
    require_same_work(*row.base, *row.next);
    // A row that the base skipped is as new as one that it lacks.
    any = any || has_time(row.base) || is_wrong(row.base) || is_wrong(row.next) ||
          is_paired_by_error(row);
  }
  if (any) return;
  throw InputError(rows.empty()
                       ? "the two runs have no rows in common that have a time"
                       : "the two runs have no rows in common: run both with the same options");
}

Finding finding_by_status(const RowChange& row) {
  if (is_wrong(row.next)) return is_wrong(row.base) ? Finding::still_wrong : Finding::wrong;
  if (is_paired_by_error(row)) return Finding::same;
  if (!has_time(row.next)) return Finding::missing;
  return is_wrong(row.base) ? Finding::fixed : Finding::added;
}

std::optional<ErrorRise> error_rise_of(const RowChange& row, bool same_libraries, bool tuned) {
  // A vendor's row or a tuned one is the winner of a race among algorithms that sum in different
  // orders, so two runs of one build can differ in its error. So is a pipeline, which borrows the
  // fastest mlp row's kernel.
  const bool raced = row.next->is_pipeline() || (row.next->vendor ? same_libraries : tuned);
  const bool other_algorithm = raced && row.base->label != row.next->label;
  const auto rise = [&row](std::string_view counter, std::optional<double> RecordedRow::* error,
                           double factor) -> std::optional<ErrorRise> {
    const auto before = row.base->*error;
    const auto after = row.next->*error;
    if (!before || !after || *after <= kNegligibleError || *after < factor * *before) return {};
    return ErrorRise{counter, *before, *after};
  };
  if (other_algorithm) {
    return rise("rel_error", &RecordedRow::rel_error, kErrorFactorAcrossAlgorithms);
  }
  const auto own = rise("kernel_error", &RecordedRow::kernel_error, kErrorFactor);
  return own ? own : rise("rel_error", &RecordedRow::rel_error, kErrorFactor);
}

void judge_errors(GateResult& result, bool tuned) {
  const bool same_libraries = std::ranges::none_of(
      result.mismatches, [](const Mismatch& one) { return one.key.ends_with("_version"); });
  for (RowChange& row : result.rows) {
    if (!is_paired(row) && !is_paired_by_error(row)) continue;
    row.rise = error_rise_of(row, same_libraries, tuned);
    if (row.rise) row.finding = Finding::less_accurate;
  }
}

/// Our names end in the kernel; other programs' start with the function.
const RowChange* reference_of(const std::string& name, const std::string& kernel,
                              const std::map<std::string_view, const RowChange*>& paired) {
  const std::size_t first = std::min(name.find('/'), name.size());
  std::vector siblings{name.substr(0, name.rfind('/') + 1) + kernel, kernel + name.substr(first)};
  if (name.starts_with("solve/")) {
    siblings.push_back(name.substr(0, name.find('/', first + 1)) + "/fp64/" + kernel);
  }
  for (const std::string& sibling : siblings) {
    if (const auto found = paired.find(sibling); found != paired.end()) return found->second;
  }
  return nullptr;
}

/// A row whose time is to be judged, against its reference's if it has one.
struct Trial {
  RowChange* row = nullptr;
  const RowChange* reference = nullptr;
};

/// Gives every other row its finding.
std::vector<Trial> trials_of(std::vector<RowChange>& rows, const std::string& kernel) {
  std::map<std::string_view, const RowChange*> paired;
  for (const RowChange& row : rows) {
    if (is_paired(row)) paired.emplace(row.name(), &row);
  }
  std::vector<Trial> trials;
  for (RowChange& row : rows) {
    if (!is_paired(row)) {
      row.finding = finding_by_status(row);
    } else if (kernel.empty()) {
      trials.push_back({&row});
    } else if (const RowChange* reference = reference_of(row.name(), kernel, paired);
               reference != nullptr && reference != &row) {
      trials.push_back({&row, reference});
    } else {
      row.finding = reference == nullptr ? Finding::no_reference : Finding::reference;
    }
  }
  return trials;
}

double log_change(const RowChange& row) {
  return std::log(row.next->time_us) - std::log(row.base->time_us);
}

void judge_time(const Trial& trial, double threshold, double floor, double chance) {
  RowChange& row = *trial.row;
  double change = log_change(row);
  std::vector doubts{uncertainty_of(*row.base, *row.next)};
  // Waiting for a core only ever adds time, so it explains a change in one direction.
  bool may_seem_slower = row.next->crowded;
  bool may_seem_faster = row.base->crowded;
  if (const RowChange* reference = trial.reference) {
    change -= log_change(*reference);
    doubts.push_back(uncertainty_of(*reference->base, *reference->next));
    floor = std::hypot(floor, floor);
    may_seem_slower |= reference->base->crowded;
    may_seem_faster |= reference->next->crowded;
  }
  const double noise = noise_limit(doubts, floor, chance);
  row.change = std::expm1(change);
  row.noise = std::expm1(noise);

  // It keeps a change of exactly a limit from failing.
  constexpr double kRounding = 1e-12;
  if (std::abs(change) <= std::log1p(threshold) + kRounding) {
    const bool blind = *row.noise > std::max(threshold, kNoisySpread);
    row.finding = blind || may_seem_slower || may_seem_faster ? Finding::noisy : Finding::same;
  } else if (std::abs(change) <= noise || (change > 0 ? may_seem_slower : may_seem_faster)) {
    row.finding =
        change > std::log1p(kMostExcused) + kRounding ? Finding::inconclusive : Finding::noisy;
  } else {
    row.finding = change > 0 ? Finding::slower : Finding::faster;
  }
}

}  // namespace

bool fails(Finding finding) { return finding <= Finding::inconclusive; }

std::size_t GateResult::count(Finding finding) const {
  return static_cast<std::size_t>(std::ranges::count(rows, finding, &RowChange::finding));
}

bool GateResult::failed() const { return std::ranges::any_of(rows, fails, &RowChange::finding); }

GateResult run_gate(const RecordedRun& base, const RecordedRun& next, const GateOptions& options) {
  require_comparable(base, next);
  GateResult result{
      .options = options, .rows = pair_rows(base, next), .mismatches = mismatches_of(base, next)};
  require_common_work(result.rows);

  const std::vector<Trial> trials = trials_of(result.rows, options.relative_to);
  const bool on_gpu = base.is_on_gpu() && next.is_on_gpu();
  std::vector<double> changes;
  for (const Trial& trial : trials) {
    const RowChange& row = *trial.row;
    judge_time(trial, options.threshold, options.noise_floor.value_or(floor_of(*row.next, on_gpu)),
               kFalseAlarm / static_cast<double>(trials.size()));
    changes.push_back(row.change.value());
    if (!has_spread(*row.base) || !has_spread(*row.next)) ++result.without_spread;
  }
  judge_errors(result, base.context.contains("tuned") || next.context.contains("tuned"));
  // A reference kernel that has broken or gone is a regression, and not the user's slip.
  if (!options.relative_to.empty() && trials.empty() && !result.failed()) {
    throw InputError(
        fmt::format("--relative-to: no row has a rival named '{}' that is timed in both runs",
                    options.relative_to));
  }

  result.compared = changes.size();
  if (!changes.empty()) result.median_change = median(changes);
  if (changes.size() >= kLeastForScatter) result.scatter = robust_deviation(changes);
  std::ranges::stable_sort(result.rows, {}, &RowChange::finding);
  return result;
}

}  // namespace gemmscope
