#include "analysis/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <string_view>

#include "analysis/noise.hpp"
#include "analysis/rows.hpp"
#include "core/errors.hpp"
#include "core/profilers.hpp"
#include "core/statistics.hpp"

namespace gemmscope {
namespace {

/// The chance that noise fails a whole comparison. Each row gets an equal share of it.
constexpr double kFalseAlarm = 0.01;

/// Below FP32's own rounding, an error doubles when one sum is reordered.
constexpr double kNegligibleError = std::numeric_limits<float>::epsilon();

constexpr std::size_t kLeastForScatter = 8;

bool has_time(const RecordedRow* row) { return row != nullptr && row->status == Status::ok; }

bool is_wrong(const RecordedRow* row) { return row != nullptr && row->status == Status::wrong; }

bool is_paired(const RowChange& row) { return has_time(row.base) && has_time(row.next); }

std::optional<std::string> context_of(const RecordedRun& run, const std::string& key) {
  const auto found = run.context.find(key);
  return found == run.context.end() ? std::nullopt : std::optional(found->second);
}

void refuse_unsound(const RecordedRun& run, std::string_view which) {
  if (run.context.contains(kIncompleteKey)) {
    throw InputError(fmt::format("the {} run is incomplete: finish it with --resume", which));
  }
  if (const char* variable = profiler_in(run.context)) {
    throw InputError(fmt::format("the {} run was timed under a profiler or sanitizer ({} was set)",
                                 which, variable));
  }
}

std::vector<Mismatch> mismatches_of(const RecordedRun& base, const RecordedRun& next) {
  std::vector<std::string> keys{"device",         "driver_version", "cuda_version", "timing_mode",
                                "cublas_version", "onednn_version", "cache_mode",   "tuned",
                                "data_source",    "fill",           "seed"};
  const auto device = context_of(base, "device");
  if (!device) {
    keys.insert(keys.end(), {"host_name", "num_cpus", "library_build_type"});
  } else if (device == context_of(next, "device")) {
    keys.insert(keys.begin(),
                {"device_uuid", "device_cores", "device_cache_bytes", "instruction_set"});
  }
  keys.insert(keys.end(), {"hidden", "weights_hash", "normalization", "scales", "calibration",
                           "calibration_source", kSharedKey});
  std::set<std::string> variables;
  for (const RecordedRun* run : {&base, &next}) {
    for (const auto& [key, value] : run->context) {
      if (key.starts_with("env_")) variables.insert(key);
    }
  }
  keys.insert(keys.end(), variables.begin(), variables.end());

  std::vector<Mismatch> mismatches;
  for (const std::string& key : keys) {
    Mismatch mismatch{key, context_of(base, key), context_of(next, key)};
    // Two runs that both shared their card are no more alike for it.
    const bool shared = key == kSharedKey && mismatch.base;
    if (mismatch.base != mismatch.next || shared) mismatches.push_back(std::move(mismatch));
  }
  return mismatches;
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
    return !has_time(row.base) && !has_time(row.next) && !is_wrong(row.next);
  });
  return rows;
}

Finding finding_by_status(const RowChange& row) {
  if (is_wrong(row.next)) return is_wrong(row.base) ? Finding::still_wrong : Finding::wrong;
  if (!has_time(row.next)) return Finding::missing;
  return is_wrong(row.base) ? Finding::fixed : Finding::added;
}

bool lost_accuracy(const RowChange& row, bool same_libraries, bool tuned) {
  // A vendor's row or a tuned one is the winner of a race among algorithms that sum in different
  // orders, so two runs of one build can differ in its error. So is a pipeline, which borrows the
  // fastest mlp row's kernel.
  const bool raced = row.next->is_pipeline() || (row.next->vendor ? same_libraries : tuned);
  if (raced && row.base->label != row.next->label) return false;
  const auto before = row.base->kernel_error;
  const auto after = row.next->kernel_error;
  return before && after && *after > kNegligibleError && *after >= 2 * *before;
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

  // The margin keeps rounding from failing a change of exactly the threshold.
  if (std::abs(change) <= std::log1p(threshold) + 1e-12) {
    const bool blind = *row.noise > std::max(threshold, kNoisySpread);
    row.finding = blind || may_seem_slower || may_seem_faster ? Finding::noisy : Finding::same;
  } else if (std::abs(change) <= noise || (change > 0 ? may_seem_slower : may_seem_faster)) {
    row.finding = Finding::noisy;
  } else {
    row.finding = change > 0 ? Finding::slower : Finding::faster;
  }
}

}  // namespace

bool fails(Finding finding) { return finding <= Finding::slower; }

std::size_t GateResult::count(Finding finding) const {
  return static_cast<std::size_t>(std::ranges::count(rows, finding, &RowChange::finding));
}

bool GateResult::failed() const { return std::ranges::any_of(rows, fails, &RowChange::finding); }

GateResult run_gate(const RecordedRun& base, const RecordedRun& next, const GateOptions& options) {
  refuse_unsound(base, "base");
  refuse_unsound(next, "new");
  GateResult result{
      .options = options, .rows = pair_rows(base, next), .mismatches = mismatches_of(base, next)};
  const auto is_common = [](const RowChange& row) { return row.base && row.next; };
  if (std::ranges::none_of(result.rows, is_common)) {
    throw InputError(result.rows.empty()
                         ? "the two runs have no rows in common that have a time"
                         : "the two runs have no rows in common: run both with the same options");
  }

  const std::vector<Trial> trials = trials_of(result.rows, options.relative_to);
  const bool on_gpu =
      context_of(base, "backend") == "cuda" && context_of(next, "backend") == "cuda";
  std::vector<double> changes;
  for (const Trial& trial : trials) {
    const RowChange& row = *trial.row;
    judge_time(trial, options.threshold, options.noise_floor.value_or(floor_of(*row.next, on_gpu)),
               kFalseAlarm / static_cast<double>(trials.size()));
    changes.push_back(row.change.value());
    if (!has_spread(*row.base) || !has_spread(*row.next)) ++result.without_spread;
  }
  const bool same_libraries = std::ranges::none_of(
      result.mismatches, [](const Mismatch& one) { return one.key.ends_with("_version"); });
  const bool tuned = context_of(base, "tuned") || context_of(next, "tuned");
  for (RowChange& row : result.rows) {
    if (!is_paired(row) || !lost_accuracy(row, same_libraries, tuned)) continue;
    row.finding = Finding::less_accurate;
  }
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
