#include "cases/mlp/scoring.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "os/os.hpp"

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

void Scorer::score(const Group& group, const Inputs& inputs, std::span<Outcome> outcomes) {
  const Classifier classifier(*lab_, inputs.layers);
  std::span<const Outcome> rest = outcomes;
  for (const Trial& trial : group.trials) {
    if (os::interrupted()) return;
    const std::size_t rows = trial.row_titles().size();
    score_new_rows(classifier, trial, rest.first(rows));
    rest = rest.subspan(rows);
  }
  for (Outcome& outcome : outcomes) {
    Row& row = outcome.row;
    if (!has_logits(row)) continue;
    const Score& score = scores_[{row.precision, row.kernel}];
    row.predictions = score.predictions;
    if (!score.fault) continue;
    reject(row, Status::wrong,
           fmt::format("on {} test images, {}", lab_->plan->mlp->scoring_batch(), *score.fault));
  }
}

std::optional<std::int64_t> Scorer::reference_correct() const {
  if (!reference_ || reference_->refusal || os::interrupted()) return std::nullopt;
  return predictions_of(reference_->values).correct;
}

void Scorer::score_new_rows(const Classifier& classifier, const Trial& trial,
                            std::span<const Outcome> outcomes) {
  std::vector<const Row*> rows;
  std::vector<const Kernel*> kernels;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const Row& row = outcomes[i].row;
    if (!has_logits(row) || scores_.contains({row.precision, row.kernel})) continue;
    rows.push_back(&row);
    if (i < trial.kernels.size()) kernels.push_back(trial.kernels[i]);
  }
  if (rows.empty()) return;

  std::vector<TestLogits> all;
  try {
    if (!reference_) reference_ = classifier.by_reference();
    if (reference_->refusal) throw Unsupported("in FP32, " + *reference_->refusal);
    if (!kernels.empty()) all = classifier.by_kernels(trial.layers, kernels);
    // An emulated row is its trial's last.
    if (all.size() < rows.size()) all.push_back(classifier.by_emulation(trial.layers));
  } catch (const Unsupported& refusal) {
    all.resize(rows.size(), {.refusal = refusal.what()});
  } catch (const OutOfMemory& refusal) {
    all.resize(rows.size(), {.refusal = refusal.what()});
  }
  for (std::size_t i = 0; i < rows.size() && !os::interrupted(); ++i) keep(*rows[i], all[i]);
}

void Scorer::keep(const Row& row, const TestLogits& logits) {
  Score& score = scores_[{row.precision, row.kernel}];
  score.fault = logits.fault;
  if (logits.refusal) {
    lab_->warn(
        fmt::format("{} {} has no predictions: {}", row.precision, row.kernel, *logits.refusal));
  } else if (!logits.fault) {
    score.predictions = predictions_of(logits.values);
  }
}

Predictions Scorer::predictions_of(std::span<const float> logits) const {
  const MlpOptions& mlp = lab_->plan->mlp.value();
  const std::span<const float> reference = reference_.value().values;
  const auto classes = static_cast<std::size_t>(mlp.classes);
  Predictions predictions{
      .images = std::ssize(mlp.labels),
      .logits_mse = distance_between({.floats = logits}, reference).mean_square};
  for (std::size_t image = 0; image < mlp.labels.size(); ++image) {
    const std::ptrdiff_t chosen = class_of(logits, image, classes);
    if (chosen + 1 == mlp.labels[image]) ++predictions.correct;
    if (chosen == class_of(reference, image, classes)) ++predictions.agreeing;
  }
  return predictions;
}

}  // namespace gemmscope
