#pragma once

// From a kernel's compiled variants to its configurations for one problem.

#include <cuda_runtime_api.h>

#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/kernel.hpp"
#include "kernels/common/cost.hpp"
#include "kernels/common/operands/operand_prep.hpp"
#include "kernels/common/params.hpp"

namespace gemmscope::gpu {

/// A __global__ function and the blocks that it runs in.
struct EntryPoint {
  const void* function = nullptr;
  int threads = 0;
  std::size_t shared_bytes = 0;
  /// Whether it calls await_previous_grid, and so may start before the grid ahead has ended.
  bool starts_early = true;
  int cluster = 1;  ///< Blocks in each.
};

/// Code that was compiled for an older card has no clusters, and does not wait for the grid before.
bool compiled_for_hopper(const EntryPoint& entry);

void enqueue_packed(const EntryPoint& entry, int blocks, Stream stream,
                    std::span<void*> parameters);

/// Enqueues `entry`, which must take parameters of just these types.
template <typename... Parameters>
void enqueue(const EntryPoint& entry, int blocks, Stream stream, const Parameters&... parameters) {
  std::array<void*, sizeof...(Parameters)> pointers{
      static_cast<void*>(const_cast<Parameters*>(&parameters))...};
  enqueue_packed(entry, blocks, stream, pointers);
}

/// Which operand a variant wants as A.
enum class First : std::uint8_t { x, w, taller };

/// One compiled form of a kernel.
struct Variant {
  EntryPoint entry;
  Tiling tiling;
  Unit unit = Unit::fp32;
  First first = First::x;
  OperandPrep prep = kPlainOperands;
};

/// A variant with a schedule.
struct Choice {
  Variant variant;
  CostedSchedule plan;
  bool w_first = false;
  int pace = 0;  ///< From `pace_of`, for a kernel that can keep one.
  /// Such as "256x128x64 2x1 split 2": the tile along M, N and K, any pair, and the schedule.
  std::string label;
};

/// The ways to run `problem` that fit this GPU and are worth a try, the most promising first.
std::vector<Choice> choices_for(const Problem& problem, const DeviceInfo& gpu,
                                std::span<const Variant> variants);

/// A choice with the device memory that it needs.
class Prepared {
 public:
  Prepared(const Problem& problem, const Choice& choice, Device& device);

  /// Describes one call. It first enqueues whatever the variant's operands need.
  [[nodiscard]] GemmParams params(const Operands& operands, Stream stream) const;

  /// Enqueues the variant with these as its parameters.
  template <typename... Parameters>
  void run(Stream stream, const Parameters&... parameters) const {
    const Schedule& schedule = choice_.plan.schedule;
    const int per_worker = choice_.variant.tiling.cluster.size();
    EntryPoint entry = choice_.variant.entry;
    entry.cluster = per_worker * schedule.clustered;
    entry.starts_early = entry.starts_early && choice_.plan.starts_early;
    enqueue(entry, schedule.workers * per_worker, stream, parameters...);
  }

  [[nodiscard]] const Choice& choice() const { return choice_; }

 private:
  Problem problem_;
  Choice choice_;
  Preparer preparer_;
  Buffer sums_;
  Buffer counters_;
};

inline Refusal plain_on_any_gpu(const Problem& problem, const DeviceInfo& /*gpu*/) {
  return needs_plain(problem);
}

/// As `needs_plain`, but in fp16, bf16 and tf32, X and W may share a leading dimension if all their
/// rows are whole chunks.
Refusal needs_rows_along_k(Problem problem);

/// FP8 and INT8 sums cannot take a scale for each group, and a 32-bit one holds only so much.
Refusal refusal_in_8_bits(const Problem& problem);

/// Runs a call. The default suits a variant whose only parameter is the GemmParams.
using Runner = std::function<void(const Prepared&, const GemmParams&, Stream)>;

std::vector<Config> configs_for(const Problem& problem, Device& device,
                                std::vector<Variant> variants, const Runner& runner = {});

}  // namespace gemmscope::gpu
