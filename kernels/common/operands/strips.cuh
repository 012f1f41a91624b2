#pragma once

// The formats of a strip. An object of one reads a given strip, as one lane sees it.

#include <type_traits>

#include "kernels/common/operands/lossless.hpp"
#include "kernels/common/operands/packed.cuh"
#include "kernels/common/operands/strips.hpp"

namespace gemmscope::gpu {

/// What most formats have in common.
struct StripFormat {
  static constexpr int kColumns = 64;       ///< Of a step.
  static constexpr int kStepsInFlight = 1;  ///< For each warp.
  static constexpr bool kGrouped = false;   ///< A step ends with a scale for each row.
  static constexpr bool kHasOutliers = false;

  __device__ void open(const Strips& /*w*/, int /*strip*/) {}
};

/// Each chunk is a fragment as it is.
template <typename Format>
struct PlainStrip : StripFormat {
  using Math = Format;
  static constexpr int kChunks = 4;  ///< Of one lane, in a step.

  __device__ void expand(unsigned (&fragment)[4], const uint4 (&chunks)[kChunks], int index) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) fragment[i] = word_of(chunks[index], i);
  }
};

struct LosslessStrip : StripFormat {
  using Math = Bf16;
  static constexpr int kChunks = 3;
  static constexpr bool kHasOutliers = true;

  __device__ void open(const Strips& w, int strip) {
    const std::uint8_t* base = w.bases + std::size_t{kStripRows} * strip + lane_index() / 4;
    upper = CodeTable(__ldg(base));
    lower = CodeTable(__ldg(base + 8));
  }

  __device__ void expand(unsigned (&fragment)[4], const uint4 (&chunks)[kChunks], int index) const {
    expand_lossless(
        fragment, {word_of(chunks[0], index), word_of(chunks[1], index), word_of(chunks[2], index)},
        upper, lower);
  }

  CodeTable upper;
  CodeTable lower;
};

/// Its words are those of Weights, and only the order of the columns differs.
template <int kWeightBits, bool kHasGroups>
struct IntegerStrip : StripFormat {
  using Math = Weights<kWeightBits, kHasGroups>;
  static constexpr int kBits = kWeightBits;
  static constexpr int kColumns = kGroupColumns;
  static constexpr int kChunks = kBits / 2;
  static constexpr int kStepsInFlight = 4 / kChunks;
  static constexpr bool kGrouped = kHasGroups;

  __device__ void expand(unsigned (&fragment)[4], const uint4 (&chunks)[kChunks], int index) const {
    Weights<kBits, true>::expand(fragment, chunks, index);
  }
};

template <int kChunks>
struct StepNumbers {
  uint4 chunks[kChunks][kWarp];
};
template <int kChunks>
struct StepWithScales : StepNumbers<kChunks> {
  float2 scales[kWarp / 4];  ///< Of the two rows that four neighbouring lanes hold.
};

/// One step in memory.
template <typename Format>
using Step = std::conditional_t<Format::kGrouped, StepWithScales<Format::kChunks>,
                                StepNumbers<Format::kChunks>>;
static_assert(sizeof(Step<LosslessStrip>) == sizeof(LosslessStep));

template <typename Format>
__device__ const Step<Format>* steps_of(const Strips& w, int strip) {
  return static_cast<const Step<Format>*>(w.data) + static_cast<std::size_t>(strip) * w.steps;
}

/// Calls `use` with the format of the problem's strips. Those of bf16-lossless are plain, unless
/// they are `compressed`.
template <typename Use>
auto with_strip_format(const Problem& problem, bool compressed, const Use& use) {
  const bool grouped = problem.w.scales == kPerGroup;
  switch (problem.w.type) {
    case Type::i8:
      return grouped ? use(IntegerStrip<8, true>{}) : use(IntegerStrip<8, false>{});
    case Type::i4:
      return grouped ? use(IntegerStrip<4, true>{}) : use(IntegerStrip<4, false>{});
    case Type::f16:
      return use(PlainStrip<Fp16>{});
    default:
      return compressed ? use(LosslessStrip{}) : use(PlainStrip<Bf16>{});
  }
}

}  // namespace gemmscope::gpu
