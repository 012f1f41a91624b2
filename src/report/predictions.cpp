#include "report/predictions.hpp"

#include <fmt/format.h>

#include <cmath>

#include "report/text.hpp"

namespace gemmscope {

std::string format_share(double percent) { return fmt::format("{:.2f}%", percent); }

std::string format_interval(const Accuracy& accuracy) {
  return fmt::format("{:.1f} to {:.1f}%", accuracy.low_pct, accuracy.high_pct);
}

std::string format_points(std::optional<double> points) {
  return points ? fmt::format("{:.2f}", *points) : std::string(kNoFigure);
}

std::string top1_phrase(double top1_pct, std::optional<double> lost) {
  std::string top1 = "top-1 " + format_share(top1_pct);
  if (!lost) return top1;
  if (*lost == 0) return top1 + " (as FP32)";
  return fmt::format("{} ({} points {} FP32)", top1, format_points(std::abs(*lost)),
                     *lost > 0 ? "below" : "above");
}

std::string budget_phrase(const Run& run, bool by_top1) {
  if (!by_top1) return fmt::format("within a relative error of {}", run.budget);
  const double points = run.budget_top1.value();
  return fmt::format("within {} point{} of FP32's top-1 accuracy", points, points == 1 ? "" : "s");
}

std::string reference_sentence(const Run& run) {
  const std::optional<Accuracy> accuracy = reference_accuracy(run);
  if (!accuracy) return {};
  constexpr double kChancePct = 10;  // STL-10 has ten classes of equal size.
  return fmt::format("FP32 gets {} of the {} test images right ({}).{}",
                     format_share(accuracy->top1_pct), test_images(*scored_rows(run).front()),
                     format_interval(*accuracy),
                     accuracy->low_pct <= kChancePct
                         ? " That may be chance: are the mean and std those of its training?"
                         : "");
}

std::string format_predictions(const Run& run, Style style) {
  std::vector<Cells> rows;
  for (const Row* row : scored_rows(run)) {
    const Scores scores = scores_of(*row, run).value();
    rows.push_back({row->precision, row->kernel, format_share(scores.top1_pct),
                    format_interval(scores), format_points(scores.lost),
                    format_share(scores.agree_pct), format_error(row->get("logits_mse"))});
  }
  if (rows.empty()) return {};
  const std::vector<Column> columns{{"type", true}, {"kernel", true}, {"top-1"}, {"interval"},
                                    {"lost"},       {"agrees"},       {"MSE"}};
  return '\n' + style.bold("Predictions\n") + wrap("", reference_sentence(run)) +
         format_columns(columns, rows, 2, style) + style.dim(wrap("", kPredictionsKey));
}

}  // namespace gemmscope
