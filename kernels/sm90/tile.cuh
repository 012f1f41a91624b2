#pragma once

// The shape of a Hopper block, and what it keeps in shared memory.

#include <bit>
#include <numeric>

#include "kernels/common/hopper.cuh"
#include "kernels/common/tensor_map.hpp"

namespace gemmscope::gpu {

/// The rows of A in one instruction.
inline constexpr int kSliceRows = 64;

enum class Consumers : std::uint8_t {
  cooperative,  ///< Each has one slice of the same tile.
  ping_pong,    ///< Two have a tile each, and one stores its sums while the other multiplies.
};

/// A tile, with as many stages as fit beside the epilogue's two bands. Space is counted in the
/// 128-byte rows of a box.
template <typename StepType, int kRowsOfA, int kRowsOfB, Consumers kMode = Consumers::cooperative,
          int kLayerCount = 1>
struct HopperTile {
  using Step = StepType;
  using Format = Step::Format;
  static constexpr int kA = kRowsOfA;
  static constexpr int kB = kRowsOfB;
  static constexpr bool kPingPong = kMode == Consumers::ping_pong;
  static constexpr bool kSharesTiles = !kPingPong;  ///< With other workers, along K.
  static constexpr int kSlices = kA / kSliceRows;
  /// The consumers that share a slice, each of which takes a part of a stage's depth.
  static constexpr int kLayers = kLayerCount;
  static constexpr int kConsumers = kPingPong ? 2 : kSlices * kLayers;
  static constexpr int kOwnSlices = kPingPong ? kSlices : 1;  ///< Of one consumer.
  static constexpr int kBoxSpace = kSlices * Step::kSliceSpace + kB;
  /// A small tile takes several boxes a step, for stages of 20 to 40 KB, to spread the cost of its
  /// barriers. Four consumers have no registers for such long steps.
  static constexpr int kBoxes = std::max<int>(kConsumers < 4 ? std::bit_floor(320U / kBoxSpace) : 1,
                                              kLayers* Step::kFewestBoxes);
  static constexpr int kSpace = 226 * 1024 / kBoxBytes;
  static constexpr int stages_beside(int band_rows) {
    return std::min((kSpace - kConsumers * 2 * band_rows) / (kBoxes * kBoxSpace), 8);
  }
  /// The rows of Y that TMA stores at a time: fewer, if that makes room for another stage. A step
  /// that expands weights is slower for it.
  static constexpr int kStoreRows =
      std::gcd(kB, !Step::kExpands && stages_beside(32) > stages_beside(64) ? 32 : 64);
  /// Two bands also hold a slice's 64 rows, for a consumer that stores by rows.
  static constexpr int kStages = stages_beside(std::max(kStoreRows, 32));
  /// The rows of Y in a band: whole stores, as many as the stages leave room for.
  static constexpr int kBandRows =
      std::min({(kSpace - kStages * kBoxes * kBoxSpace) / (kConsumers * 2), std::max(kB, 32), 64}) /
      kStoreRows * kStoreRows;
  /// Whether the producers' warpgroup lends registers. Four consumers have tiles that need few.
  static constexpr bool kLends = kConsumers == 2 || kConsumers == 3;
  static constexpr int kThreads = (kConsumers + 1) * kWarpgroup;
  static_assert(kA % kSliceRows == 0);
  static_assert(kB % 16 == 0, "an epilogue moves 16 rows at a time");

  using StageOfA = Step::template Stage<kSlices, kBoxes>;
  using StageOfB = uint4[kBoxes][kB][kBoxChunks];
  using Sums = Format::Sum[kOwnSlices][kB / 2];
};

}  // namespace gemmscope::gpu
