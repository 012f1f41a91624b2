#pragma once

// The two halves of `gemmscope train`.

#include <filesystem>
#include <optional>

#include "bench/options/study_options.hpp"
#include "cases/train/case.hpp"
#include "cases/train/trainer.hpp"

namespace gemmscope {

struct TrainRequest {
  StudyRequest study;
  StepSizes sizes;
  TrainingOptions training;  ///< Less what the two above hold.
  std::optional<std::filesystem::path> data;
  std::optional<std::filesystem::path> weights;  ///< -o
};

/// Times the step on those of `kernels` that the request selects.
Exit time_steps(const TrainRequest& request, std::span<const std::string> benchmark_flags,
                std::span<const Kernel> kernels = registered_kernels());

/// Trains a classifier on `data`, and writes it to `weights`.
Exit train_classifier(const TrainRequest& request);

}  // namespace gemmscope
