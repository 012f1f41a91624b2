#include "analysis/verdict.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "analysis/cost.hpp"
#include "analysis/predictions.hpp"
#include "analysis/rows.hpp"
#include "core/plugin_row.hpp"

namespace gemmscope {
namespace {

/// Samples of one run agree better than two runs do, so a small spread proves no smaller gap.
constexpr double kLeastNoise = 0.02;
/// A wider gap is no tie, however wide the spreads: they make the verdict unreliable instead.
constexpr double kMostNoise = 0.1;
/// A row's energy is measured once, and moves with the chip's temperature.
constexpr double kEnergyNoise = 0.05;
/// A half-empty wave of tiles explains a step up to about this size.
constexpr double kCliff = 1.5;

bool within_noise(const Result& fast, const Result& slow, Goal goal) {
  if (goal == Goal::energy) return *total_joules(slow) <= (1 + kEnergyNoise) * *total_joules(fast);
  const auto noise_us = [](const Result& row) { return spread(row).value_or(0) * row.time_us(); };
  return total_us(slow) - total_us(fast) <= std::clamp(noise_us(fast) + noise_us(slow),
                                                       kLeastNoise * total_us(fast),
                                                       kMostNoise * total_us(fast));
}

/// Two kernels of one kind, such as cuBLAS's two interfaces, are the same advice.
bool same_kind(const Result& a, const Result& b) {
  return a.precision == b.precision && a.unit == b.unit;
}

/// The best row of any kind might have won but for a stall. Those behind it decide nothing.
const Result* unsteady_rival(const std::vector<const Result*>& ranked) {
  for (const Result* row : ranked) {
    const auto alike = [&](const Result* other) { return same_kind(*row, *other); };
    if (!is_steady(*row) && *std::ranges::find_if(ranked, alike) == row) return row;
  }
  return nullptr;
}

/// `ranked` holds the rows within the budget, best first.
const Result* tie_of(const std::vector<const Result*>& ranked, const Result* baseline, Goal goal) {
  const Result& choice = *ranked.front();
  const Result* tie = nullptr;
  for (const Result* row : ranked) {
    if (same_kind(*row, choice)) continue;
    if ((tie == nullptr || row == baseline) && within_noise(choice, *row, goal)) tie = row;
  }
  return tie;
}

void split_gain(Verdict& verdict, std::span<const Result> group, const Result& baseline) {
  const Result& choice = *verdict.choice;
  // The control only explains the gain, so it need not meet the budget.
  const Result* control = fastest(group, [&](const Result& row) {
    return row.kernel == "simt" && row.precision == choice.precision;
  });
  if (control == nullptr || choice.precision == baseline.precision) return;
  if (control != &choice && (!is_tensor(choice.unit) || has_unknown_unit(choice))) return;
  if (verdict.unsteady == nullptr && !is_steady(*control)) verdict.unsteady = control;
  verdict.type_gain = total_us(baseline) / total_us(*control);
  verdict.tensor_gain = total_us(*control) / total_us(choice);
}

using ErrorOf = std::function<std::optional<double>(const Result&)>;

Verdict judge(std::span<const Result> group, const Peaks& peaks, const ErrorOf& error_of,
              double budget, Goal goal) {
  Verdict verdict;
  std::vector<const Result*> ranked;
  for (const Result& row : group) {
    const std::optional<double> error = error_of(row);
    if (!is_timed(row) || !error) continue;
    if (*error <= budget) ranked.push_back(&row);
    if (verdict.most_accurate == nullptr || error < error_of(*verdict.most_accurate)) {
      verdict.most_accurate = &row;
    }
  }
  if (ranked.empty()) return verdict;
  const auto metered = [](const Result* row) { return total_joules(*row).has_value(); };
  if (std::ranges::all_of(ranked, metered)) verdict.goal = goal;
  std::ranges::stable_sort(ranked, {}, [&](const Result* row) {
    return verdict.goal == Goal::energy ? *total_joules(*row) : total_us(*row);
  });

  const Result* baseline = baseline_of(group);
  verdict.choice = ranked.front();
  verdict.tied_with = tie_of(ranked, baseline, verdict.goal);
  verdict.roofline = roofline_of(*verdict.choice, peaks);
  verdict.unsteady = unsteady_rival(ranked);
  if (baseline != nullptr) {
    if (!is_steady(*baseline)) verdict.unsteady = baseline;
    verdict.speedup = total_us(*baseline) / total_us(*verdict.choice);
    split_gain(verdict, group, *baseline);
    if (metered(baseline) && metered(verdict.choice)) {
      verdict.energy_gain = *total_joules(*baseline) / *total_joules(*verdict.choice);
    }
  }
  return verdict;
}

}  // namespace

Verdict verdict_of(std::span<const Result> group, const Peaks& peaks, double budget, Goal goal) {
  return judge(group, peaks, &Result::rel_error, budget, goal);
}

Verdict verdict_of(std::span<const Result> group, const Run& run) {
  if (group.empty() || !is_judged_by_top1(group.front(), run)) {
    return verdict_of(group, run.peaks, run.budget, run.goal);
  }
  const auto lost = [&](const Result& row) { return scores_of(row, run).value_or(Scores{}).lost; };
  return judge(group, run.peaks, lost, *run.budget_top1, run.goal);
}

std::vector<Cliff> cliffs_of(std::span<const Result> rows) {
  using Key = std::tuple<std::string, std::int64_t, std::int64_t, std::string, std::string>;
  std::map<Key, std::map<std::int64_t, const Result*>> sweeps;
  for (const Result& row : rows) {
    if (!is_timed(row)) continue;
    // What follows the sides is the batch count and the layout.
    const std::string rest = row.size.substr(std::min(row.size.find('_'), row.size.size()));
    sweeps[{row.case_name + rest, row.n, row.k, row.precision, row.kernel}][row.m] = &row;
  }
  std::vector<Cliff> cliffs;
  for (const auto& [key, sweep] : sweeps) {
    const Result* smaller = nullptr;
    for (const auto& [batch, larger] : sweep) {
      if (smaller != nullptr && is_steady(*smaller) && is_steady(*larger)) {
        const double work = static_cast<double>(batch) / static_cast<double>(smaller->m);
        const double time = larger->time_us() / smaller->time_us();
        if (time > kCliff * work || time * kCliff < 1) cliffs.push_back({smaller, larger});
      }
      smaller = larger;
    }
  }
  return cliffs;
}

}  // namespace gemmscope
