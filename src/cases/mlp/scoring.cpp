#include "cases/mlp/scoring.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

bool has_logits(const Row& row) {
  return row.status == Status::ok || row.status == Status::accuracy_only;
}

/// From 0. Of equal logits the first wins, as in NumPy and PyTorch.
std::ptrdiff_t class_of(std::span<const float> logits, std::size_t image, std::size_t classes) {
  const std::span<const float> row = logits.subspan(image * classes, classes);
  return std::ranges::max_element(row) - row.begin();
}

}  // namespace

void Scorer::score(Session& session, GemmStudy& study, const GroupPlan& group,
                   std::span<Row> rows) {
  std::span<const Row> rest = rows;
  for (const TrialPlan& trial : group.trials) {
    classify_new_rows(session, study, group, trial, rest.first(trial.row_count()));
    rest = rest.subspan(trial.row_count());
  }
  for (Row& row : rows) {
    if (!has_logits(row)) continue;
    const TestLogits& logits = logits_.at({row.precision, row.kernel});
    if (logits.fault) {
      row.reject(Status::wrong, *logits.fault);
    } else if (!logits.refusal) {
      note_predictions(row, logits.values);
    }
  }
  if (reference_ && !reference_->refusal) {
    session.current().context[kReferenceCorrectKey] =
        std::to_string(count_correct(reference_->values));
  }
}

void Scorer::classify_new_rows(Session& session, GemmStudy& study, const GroupPlan& group,
                               const TrialPlan& trial, std::span<const Row> rows) {
  std::vector<const Row*> fresh;
  std::vector<const Kernel*> kernels;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!has_logits(rows[i]) || logits_.contains({rows[i].precision, rows[i].kernel})) continue;
    fresh.push_back(&rows[i]);
    if (i < trial.kernels.size()) kernels.push_back(trial.kernels[i]);
  }
  if (fresh.empty()) return;

  std::vector<TestLogits> all;
  try {
    const Classifier classifier(session, study.references(), *mlp_,
                                study.inputs_of(session.device(), group).inputs.layers);
    if (!reference_) reference_ = classifier.by_reference();
    if (reference_->refusal) throw Unsupported("in FP32, " + *reference_->refusal);
    all = classifier.by_kernels(trial.layers, kernels);
    // An emulated row is its trial's last.
    if (all.size() < fresh.size()) all.push_back(classifier.by_emulation(trial.layers));
  } catch (const Unsupported& refusal) {
    all.resize(fresh.size(), {.refusal = refusal.what()});
  } catch (const OutOfMemory& refusal) {
    all.resize(fresh.size(), {.refusal = refusal.what()});
  }
  for (std::size_t i = 0; i < fresh.size(); ++i) {
    const Row& row = *fresh[i];
    if (const Refusal& refusal = all[i].refusal) {
      session.warn()(
          fmt::format("{} {} has no predictions: {}", row.precision, row.kernel, *refusal));
    }
    logits_[{row.precision, row.kernel}] = std::move(all[i]);
  }
}

std::int64_t Scorer::count_correct(std::span<const float> logits) const {
  const auto classes = static_cast<std::size_t>(mlp_->classes);
  std::int64_t correct = 0;
  for (std::size_t image = 0; image < mlp_->labels.size(); ++image) {
    if (class_of(logits, image, classes) + 1 == mlp_->labels[image]) ++correct;
  }
  return correct;
}

void Scorer::note_predictions(Row& row, std::span<const float> logits) const {
  const std::span<const float> reference = reference_.value().values;
  const auto classes = static_cast<std::size_t>(mlp_->classes);
  const auto images = static_cast<double>(mlp_->labels.size());
  double agreeing = 0;
  for (std::size_t image = 0; image < mlp_->labels.size(); ++image) {
    if (class_of(logits, image, classes) == class_of(reference, image, classes)) ++agreeing;
  }
  row.set("test_images", images);
  row.set("top1_pct", 100 * static_cast<double>(count_correct(logits)) / images);
  row.set("agree_pct", 100 * agreeing / images);
  row.set("logits_mse", distance_between({.floats = logits}, reference).mean_square);
}

}  // namespace gemmscope
