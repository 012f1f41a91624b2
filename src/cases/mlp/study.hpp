#pragma once

// What the MLP's study adds to that of its GEMMs: one set of operands, predictions and logits.

#include <memory>
#include <optional>

#include "cases/gemm/study.hpp"
#include "cases/mlp/scoring.hpp"

namespace gemmscope {

/// The operands are made once, for the largest batch.
class MlpInputs {
 public:
  /// With `calibrates`, each layer's X gets the range that it has on the calibration images.
  MlpInputs(std::shared_ptr<const MlpOptions> mlp, StudyOptions options,
            std::vector<const Kernel*> references, bool calibrates);

  Inputs operator()(Device& device, const GroupPlan& group);

 private:
  std::shared_ptr<const MlpOptions> mlp_;
  StudyOptions options_;
  std::vector<const Kernel*> references_;
  bool calibrates_;
  std::optional<Inputs> whole_;
  std::optional<Inputs> second_layer_;
};

/// A group of "mlp" rows. They get their predictions from `scorer` unless it is null, and their
/// logits go to whoever asked for them.
Group whole_mlp_group(const std::shared_ptr<GemmStudy>& study, const GroupPlan& plan,
                      const std::shared_ptr<const MlpOptions>& mlp,
                      const std::shared_ptr<Scorer>& scorer);

}  // namespace gemmscope
