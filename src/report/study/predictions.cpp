#include "report/study/predictions.hpp"

#include <fmt/format.h>

#include <cmath>

#include "report/document/figures.hpp"
#include "report/row_table.hpp"

namespace gemmscope {
namespace {

std::string format_interval(const Accuracy& accuracy) {
  return fmt::format("{:.1f} to {:.1f}%", accuracy.low_pct, accuracy.high_pct);
}

}  // namespace

std::string format_share(double percent) { return fmt::format("{:.2f}%", percent); }

std::string format_points(double points) { return fmt::format("{:.2f}", points); }

std::string top1_phrase(Figure top1_pct, Figure lost) {
  if (!top1_pct) return {};
  std::string top1 = ", top-1 " + format_share(*top1_pct);
  if (!lost) return top1;
  if (*lost == 0) return top1 + " (as FP32)";
  return fmt::format("{} ({} points {} FP32)", top1, format_points(std::abs(*lost)),
                     *lost > 0 ? "below" : "above");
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

Table predictions_table(const Run& run) {
  Table table{{{"type", kLeft},
               {"kernel", kLeft},
               column_of("top1_pct"),
               {.heading = "interval", .help = "Wilson's, at 95%"},
               column_of("top1_lost"),
               column_of("agree_pct"),
               column_of("logits_mse")}};
  for (const Row* row : scored_rows(run)) {
    const Scores scores = scores_of(*row, run).value();
    table.add({quote(row->precision), quote(row->kernel), figure(scores.top1_pct, format_share),
               figure(scores.low_pct, [&](double) { return format_interval(scores); }),
               figure(scores.lost, format_points), figure(scores.agree_pct, format_share),
               metric_figure("logits_mse", row->get("logits_mse"))});
  }
  return table;
}

Section predictions_section(const Run& run) {
  const Table table = predictions_table(run);
  if (table.rows.empty()) return {};
  return {"Predictions", {prose(reference_sentence(run)), table, key_of(table)}};
}

}  // namespace gemmscope
