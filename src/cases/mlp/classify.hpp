#pragma once

// The logits of a trained MLP for every test image, a batch at a time.

#include <span>
#include <vector>

#include "cases/mlp/options.hpp"
#include "measure/session.hpp"
#include "verify/reference.hpp"

namespace gemmscope {

struct TestLogits {
  std::vector<float> values;  ///< [images, classes], unless one of these is set:
  Refusal refusal;            ///< They cannot be had.
  Fault fault;                ///< The kernel failed its check.
};

/// Each of these may throw OutOfMemory or Interrupted.
class Classifier {
 public:
  /// `layers` are the network's, calibrated.
  Classifier(const Session& session, std::span<const Kernel* const> references,
             const MlpOptions& mlp, std::vector<Layer> layers);

  /// From the vendor's fp32, on the operands as they are.
  [[nodiscard]] TestLogits by_reference() const;
  /// `problems` may be for any batch.
  [[nodiscard]] TestLogits by_emulation(std::span<const Problem> problems) const;
  /// One for each kernel, which is verified on the first batch as a row is.
  [[nodiscard]] std::vector<TestLogits> by_kernels(std::span<const Problem> problems,
                                                   std::span<const Kernel* const> kernels) const;

 private:
  /// The same for one or more kernels that all take `batch_` rows.
  [[nodiscard]] std::vector<TestLogits> in_whole_batches(
      std::span<const Problem> problems, std::span<const Kernel* const> kernels) const;
  [[nodiscard]] std::vector<Problem> resized(std::span<const Problem> problems) const;
  [[nodiscard]] Inputs batch_at(std::int64_t first) const;
  [[nodiscard]] bool has_batch_at(std::int64_t first) const;
  void append(TestLogits& logits, const Output& y) const;

  const Session* session_;
  std::span<const Kernel* const> references_;
  const MlpOptions* mlp_;
  std::vector<Layer> layers_;
  std::int64_t batch_;
};

}  // namespace gemmscope
