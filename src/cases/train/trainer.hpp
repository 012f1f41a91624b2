#pragma once

// Trains a real classifier. On one device and build, a seed gives the same weights every time.

#include <functional>
#include <optional>
#include <span>
#include <stop_token>

#include "cases/mlp/options.hpp"
#include "cases/train/step.hpp"
#include "io/tensors/network.hpp"
#include "io/tensors/stl10.hpp"

namespace gemmscope {

struct TrainingOptions {
  std::int64_t hidden = MlpOptions().hidden;
  std::int64_t batch = 64;
  std::int64_t epochs = 15;
  std::optional<float> rate;  ///< Else `default_rate`.
  std::uint64_t seed = 1;
  float mean = 0.45F;
  float std = 0.25F;
  const Precision* precision = nullptr;  ///< Else bf16 where it has hardware, and otherwise fp32.
  const Precision* simulated = nullptr;  ///< See StepOptions.
};

/// Adam moves every weight by about its rate, so a wider layer moves the logits further.
float default_rate(std::int64_t hidden);

/// Each image counts as the network saw it, before that step's update.
struct Epoch {
  std::int64_t number = 0;  ///< From 1.
  double loss = 0;
  double top1_pct = 0;
};

class Trainer {
 public:
  /// Throws InputError if no method can run it, or if it does not fit. `images` must outlive this.
  Trainer(Device& device, const Images& images, const TrainingOptions& options,
          const std::vector<Method>& methods);

  /// With every default filled in.
  [[nodiscard]] const TrainingOptions& options() const { return options_; }
  [[nodiscard]] const Method& method() const { return method_; }
  [[nodiscard]] StepState state() const { return model_->read_state(); }

  /// Empty once a stop is requested. Throws InputError if the training diverges.
  std::optional<Network> run(const std::function<void(const Epoch&)>& epoch_done,
                             const std::stop_token& stop = {});

 private:
  void prepare();
  Epoch run_epoch(std::int64_t number, const std::stop_token& stop);
  [[nodiscard]] Network network() const;
  void check_loss(std::int64_t epoch, float loss) const;
  [[noreturn]] void diverge(std::int64_t epoch, const std::string& how) const;

  Device* device_;
  const Images* images_;
  TrainingOptions options_;
  StepShape shape_;
  Method method_;
  Buffer pixels_;
  Buffer picks_;
  Buffer x_;
  Work gather_;
  std::unique_ptr<Model> model_;
  std::optional<Step> step_;
};

}  // namespace gemmscope
