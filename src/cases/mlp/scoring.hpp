#pragma once

// Gives "mlp" rows their predictions. A precision and kernel classify the test images once, at one
// batch size, and their rows at every batch share the result.

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "cases/gemm/study.hpp"
#include "cases/mlp/classify.hpp"

namespace gemmscope {

class Scorer {
 public:
  explicit Scorer(std::shared_ptr<const MlpOptions> mlp) : mlp_(std::move(mlp)) {}

  /// `rows` are those of all the group's trials, in order. A row whose kernel fails its check on
  /// the test images becomes wrong, and one that cannot be scored gets a warning.
  void score(Session& session, GemmStudy& study, const GroupPlan& group, std::span<Row> rows);

 private:
  void classify_new_rows(Session& session, GemmStudy& study, const GroupPlan& group,
                         const TrialPlan& trial, std::span<const Row> rows);
  [[nodiscard]] std::int64_t count_correct(std::span<const float> logits) const;
  void note_predictions(Row& row, std::span<const float> logits) const;

  std::shared_ptr<const MlpOptions> mlp_;
  std::optional<TestLogits> reference_;
  std::map<std::pair<std::string, std::string>, TestLogits> logits_;  ///< By precision and kernel.
};

}  // namespace gemmscope
