#include "analysis/cases/predictions.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>
#include <string_view>

namespace gemmscope {
namespace {

double percent(std::int64_t part, std::int64_t whole) {
  return 100 * static_cast<double>(part) / static_cast<double>(whole);
}

/// A result file may say anything.
std::optional<std::int64_t> reference_correct(const Run& run, std::int64_t images) {
  const std::string text = run.text_of(kReferenceCorrectKey);
  std::int64_t correct = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), correct).ptr;
  if (end != text.data() + text.size() || correct < 0 || correct > images) return std::nullopt;
  return correct;
}

}  // namespace

Accuracy accuracy_of(std::int64_t correct, std::int64_t images) {
  constexpr double kZ = 1.959963984540054;  // The normal distribution's 97.5th percentile.
  const auto n = static_cast<double>(images);
  const auto hits = static_cast<double>(correct);
  const double centre = (hits + (kZ * kZ / 2)) / (n + (kZ * kZ));
  const double half = kZ * std::sqrt((hits * (n - hits) / n) + (kZ * kZ / 4)) / (n + (kZ * kZ));
  return {.top1_pct = percent(correct, images),
          .low_pct = correct == 0 ? 0 : 100 * (centre - half),
          .high_pct = correct == images ? 100 : 100 * (centre + half)};
}

std::int64_t test_images(const Row& row) {
  return std::llround(std::min(row.get("test_images").value_or(0), 1e12));
}

std::optional<Scores> scores_of(const Row& row, const Run& run) {
  const std::int64_t images = test_images(row);
  if (images == 0) return std::nullopt;
  // Whole images, so that a loss of exactly the budget is within it.
  const double top1_pct = std::clamp(row.get("top1_pct").value_or(0), 0.0, 100.0);
  const std::int64_t correct = std::llround(top1_pct * static_cast<double>(images) / 100);
  Scores scores{accuracy_of(correct, images), row.get("agree_pct").value_or(0)};
  if (const auto reference = reference_correct(run, images)) {
    scores.lost = percent(*reference - correct, images);
  }
  return scores;
}

std::optional<Accuracy> reference_accuracy(const Run& run) {
  const std::vector<const Row*> rows = scored_rows(run);
  if (rows.empty()) return std::nullopt;
  const std::int64_t images = test_images(*rows.front());
  const auto correct = reference_correct(run, images);
  return correct ? std::optional(accuracy_of(*correct, images)) : std::nullopt;
}

std::vector<const Row*> scored_rows(const Run& run) {
  std::vector<const Row*> rows;
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const Row& row : run.rows) {
    if (test_images(row) > 0 && seen.emplace(row.precision, row.kernel).second)
      rows.push_back(&row);
  }
  // A kernel may take only the later batches.
  std::ranges::stable_sort(rows, {}, [](const Row* row) {
    return std::ranges::find(precisions(), row->precision, &Precision::name);
  });
  return rows;
}

bool is_judged_by_top1(const Row& row, const Run& run) {
  return run.budget_top1 && row.case_name == "mlp";
}

}  // namespace gemmscope
