#pragma once

// One inference from the host's memory and back to it, by each kind of Transfer.

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cases/gemm/candidate.hpp"
#include "core/host_transfers.hpp"

namespace gemmscope {

/// How a pipeline row moves its data. Each adds one idea to the one before it.
enum class Transfer : std::uint8_t {
  pageable,  ///< FP32 images from ordinary memory.
  pinned,    ///< From page-locked memory.
  bytes,     ///< Pixels as bytes, which the device normalizes.
  graph,     ///< All with one launch.
  overlap,   ///< In chunks, each uploaded while the one before it is computed.
};

inline constexpr std::array kTransfers{Transfer::pageable, Transfer::pinned, Transfer::bytes,
                                       Transfer::graph, Transfer::overlap};

std::string_view name_of(Transfer transfer);

/// Device time of each step of one inference. A step that it does without takes 0.
struct Steps {
  double h2d_us = 0;
  double cast_us = 0;
  double kernel_us = 0;
  double d2h_us = 0;
};

/// One way to carry out a Transfer. It must not outlive its HostPipeline.
struct Inference {
  std::string label;        ///< Empty if the Transfer has only one way.
  std::string config;       ///< The MLP's label; with chunks, the first one's.
  std::vector<Unit> units;  ///< Of each layer.
  /// Returns once `logits` are there. With `marked`, it also times its steps.
  std::function<void(bool marked)> run;
  std::function<Steps()> steps;  ///< Of the latest marked run.
  /// Marks would slow it down, so its steps are timed in calls of their own.
  bool marks_apart = false;
  std::span<float> logits;
};

/// The pool's X before its conversion.
struct HostInput {
  const Matrix* values = nullptr;
  /// Writes the pixels that `values` came from. Empty if they are not images.
  std::function<void(std::span<std::uint8_t>)> pixels;
  Normalization normalization;
};

class HostPipeline {
 public:
  /// The MLP's configuration for a pool or a slice of one. May throw Unsupported.
  using Choose = std::function<Candidate(const OperandPool&)>;

  /// The pool has one set, on a device with a HostTransfers, and must outlive this.
  HostPipeline(OperandPool& pool, HostInput input, Choose choose);
  HostPipeline(const HostPipeline&) = delete;
  HostPipeline& operator=(const HostPipeline&) = delete;

  /// At least one; which is fastest depends on the machine. Throws Unsupported or OutOfMemory.
  std::vector<Inference> ways(Transfer transfer);

  /// Spoils all that `inference` must write, so that a step which it skips cannot go unseen.
  void poison(const Inference& inference);

 private:
  class Stopwatch;
  using Enqueue = std::function<void(Stopwatch&)>;

  Inference from_floats(const void* images, std::span<float> logits);
  Enqueue through_copies();
  Enqueue through_mapped_memory();
  Inference in_chunks(std::int64_t rows);
  Inference direct(Enqueue enqueue, std::span<float> logits);
  Inference captured(std::string label, const Enqueue& enqueue);

  /// Each is made on first use, since most are large.
  const std::uint8_t* pinned_pixels();
  const void* pinned_floats();
  const void* pageable_floats();
  void* float_staging();

  [[nodiscard]] std::span<float> pinned_logits() const;
  [[nodiscard]] const float* device_logits() const;

  OperandPool* pool_;
  Device* device_;
  HostTransfers* transfers_;
  HostInput input_;
  Choose choose_;
  std::size_t count_;  ///< Of X's elements.
  Type type_;
  std::string config_;
  std::vector<Unit> units_;
  Call whole_;

  std::vector<float> pageable_floats_;
  std::vector<float> pageable_logits_;
  Buffer pinned_floats_;
  Buffer pinned_pixels_;
  Buffer pinned_logits_;
  Buffer float_staging_;  ///< On the device, as is the next.
  Buffer pixel_staging_;
};

}  // namespace gemmscope
