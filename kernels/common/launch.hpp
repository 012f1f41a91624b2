#pragma once

// From a kernel's compiled variants to its configurations for one problem.

#include <span>
#include <string>
#include <vector>

#include "core/kernel.hpp"
#include "kernels/common/enqueue.hpp"
#include "kernels/common/operands/operand_prep.hpp"
#include "kernels/common/params.hpp"
#include "kernels/common/refusals.hpp"

namespace gemmscope::gpu {

/// Which operand a variant wants as A.
enum class First : std::uint8_t { x, w, taller };

/// One compiled form of a kernel.
struct Variant {
  EntryPoint entry;
  Tiling tiling;
  Unit unit = Unit::fp32;
  First first = First::x;
  OperandPrep prep = kPlainOperands;
  const Costs* costs = &kRingCosts;
  /// If not 0, it can do with fewer stages, each of which saves that much shared memory.
  std::size_t stage_bytes = 0;
  int store_rows = 0;  ///< The rows of Y that TMA stores at a time.
};

/// With as many stages as fit, or with two.
Variant shrunk_to(std::size_t shared_bytes, Variant variant);

/// A variant with a schedule.
struct Choice {
  Variant variant;
  CostedSchedule plan;
  CostInputs inputs;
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
  Scheduler scheduler_;
  Preparer preparer_;
  Buffer sums_;
  Buffer counters_;
};

/// For a variant whose only parameter is the GemmParams.
Launch plain_launch(const Prepared& prepared, Device& device);

std::vector<Config> configs_for(const Problem& problem, Device& device,
                                std::span<const Variant> variants,
                                Launch (*launch_of)(const Prepared&, Device&) = plain_launch);

}  // namespace gemmscope::gpu
