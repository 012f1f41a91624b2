#pragma once

// Gives "mlp" rows their predictions. A precision and kernel classify the test images once, at one
// batch size, and their rows at every batch share the result.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "cases/mlp/classify.hpp"

namespace gemmscope {

class Scorer {
 public:
  explicit Scorer(const Lab& lab) : lab_(&lab) {}

  /// `outcomes` are the rows of all the group's trials, in order. A row whose kernel fails its
  /// check on the test images becomes wrong, and one that cannot be scored gets a warning.
  void score(const Group& group, const Inputs& inputs, std::span<Outcome> outcomes);

  /// How many images the FP32 reference gets right, once a row has been scored.
  [[nodiscard]] std::optional<std::int64_t> reference_correct() const;

 private:
  using Key = std::pair<std::string, std::string>;  ///< A precision and a kernel.
  struct Score {
    std::optional<Predictions> predictions;
    Fault fault;
  };

  void score_new_rows(const Classifier& classifier, const Trial& trial,
                      std::span<const Outcome> outcomes);
  void keep(const Row& row, const TestLogits& logits);
  [[nodiscard]] Predictions predictions_of(std::span<const float> logits) const;

  const Lab* lab_;
  std::optional<TestLogits> reference_;
  std::map<Key, Score> scores_;
};

}  // namespace gemmscope
