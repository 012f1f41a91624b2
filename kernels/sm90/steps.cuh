#pragma once

// What a consumer does with one stage. There are three ways, and a format takes the one it needs.
// Where a step waits for its own products, the block's other consumer keeps the Tensor Cores busy.

#include "kernels/common/packed.cuh"
#include "kernels/sm90/tile.cuh"

namespace gemmscope::gpu {

/// Starts the products of one box.
template <typename Format, typename Sums>
__device__ void multiply_box(Format format, Sums& sums, std::uint64_t a, std::uint64_t b,
                             bool add) {
#pragma unroll
  for (int chunk = 0; chunk < kBoxChunks; chunk += 2) {
    wgmma(format, sums, a + chunk, b + chunk, add || chunk > 0);
  }
}

/// A box holds high, low, high and low halves. The small products go first, while the sum that
/// they are truncated to is still small.
template <typename Sums>
__device__ void multiply_box(Split /*format*/, Sums& sums, std::uint64_t a, std::uint64_t b,
                             bool add) {
#pragma unroll
  for (int chunk = 0; chunk < kBoxChunks; chunk += 2) {
    wgmma(Fp16{}, sums, a + chunk, b + (chunk ^ 2), add || chunk > 0);
  }
  wgmma(Fp16{}, sums, a, b);
  wgmma(Fp16{}, sums, a + 4, b + 4);
}

/// Both operands come straight from shared memory, and the sums stay in the Tensor Cores.
template <typename NumberFormat>
struct Direct {
  using Format = NumberFormat;
  template <int kTeams, int kBoxes>
  using Stage = uint4[kBoxes][kTeams * kTeamRows][kBoxChunks];
  static constexpr int kTeamSpace = kTeamRows;
  static constexpr int kFewestBoxes = 1;
  static constexpr bool kPacked = false;
  /// The Tensor Cores then never wait for the next step to be issued.
  static constexpr bool kStaysInFlight = true;
  static constexpr Supply kSupply = supply_plain;

  template <typename T, typename Sums>
  __device__ static void run(Sums& sums, const T::StageOfA& a, const T::StageOfB& b, int team) {
    begin_wgmmas();
#pragma unroll
    for (int box = 0; box < T::kBoxes; ++box) {
      multiply_box(Format{}, sums, descriptor_of(a[box][team * kTeamRows]), descriptor_of(b[box]),
                   true);
    }
    commit_wgmmas();
    await_wgmmas<1>();
  }
};

/// A Tensor Core truncates its sums, in FP8 to about 14 bits. So each box starts from zero, and
/// CUDA cores add its result. A wide tile goes in two halves, to leave registers for that.
template <typename Format, Supply kFormatSupply = supply_plain>
struct Promoted : Direct<Format> {
  static constexpr bool kStaysInFlight = false;
  static constexpr Supply kSupply = kFormatSupply;

  template <typename T, typename Sums>
  __device__ static void run(Sums& sums, const T::StageOfA& a, const T::StageOfB& b, int team) {
    constexpr int kWidth = T::kB > 176 ? T::kB / 2 : T::kB;
#pragma unroll
    for (int box = 0; box < T::kBoxes; ++box) {
#pragma unroll
      for (int first = 0; first < T::kB; first += kWidth) {
        float part[kWidth / 2];
        begin_wgmmas();
        multiply_box(Format{}, part, descriptor_of(a[box][team * kTeamRows]),
                     descriptor_of(b[box][first]), false);
        commit_wgmmas();
        await_wgmmas<0>();
        pin(part);
#pragma unroll
        for (int i = 0; i < kWidth / 2; ++i) sums[first / 2 + i] += part[i];
        pin(sums);
      }
    }
  }
};

/// Packed weights pass through registers. One block is unpacked while the one before multiplies.
template <typename NumberFormat>
struct Unpacked {
  using Format = NumberFormat;
  using Block = Format::Block;
  static constexpr int kFewestBoxes = Format::kColumns * Format::kBytes / kBoxBytes;
  template <int kTeams, int kBoxes>
  using Stage = Block[kTeams][kBoxes / kFewestBoxes];
  static constexpr int kTeamSpace = sizeof(Block) / kFewestBoxes / kBoxBytes;
  static constexpr bool kPacked = true;
  static constexpr bool kStaysInFlight = false;
  static constexpr Supply kSupply = supply_packed<Format>;

  template <typename T, int kCount>
  __device__ static void run(float (&sums)[kCount], const T::StageOfA& a, const T::StageOfB& b,
                             int team) {
    static_assert(kPackedDepth % (T::kBoxes * kBoxBytes / Format::kBytes) == 0);
    constexpr int kBlocks = T::kBoxes / kFewestBoxes;
    constexpr bool kGrouped = requires(Block block) { block.scales; };
    const int thread = thread_index() % kWarpgroup;
    // A group's sums are kept apart until they have their scale.
    float parts[kGrouped ? kBlocks : 1][kCount];
    float scales[kBlocks][2];
#pragma unroll
    for (int i = 0; i < kBlocks; ++i) {
      if constexpr (kGrouped) {
        // Read now: one warp releases the stage for all four, once the products are done.
        memcpy(scales[i], &a[team][i].scales[thread / 4], sizeof scales[i]);
        pin(scales[i]);
      }
      multiply(kGrouped ? parts[i] : sums, a[team][i], b + i * kFewestBoxes, thread, !kGrouped);
      commit_wgmmas();
    }
    await_wgmmas<0>();
    if constexpr (kGrouped) {
#pragma unroll
      for (int i = 0; i < kBlocks; ++i) {
        pin(parts[i]);
#pragma unroll
        for (int j = 0; j < kCount; ++j) sums[j] += parts[i][j] * scales[i][j / 2 % 2];
      }
    }
  }

 private:
  template <typename Sums, typename Box>
  __device__ static void multiply(Sums& sums, const Block& block, const Box* b, int thread,
                                  bool add) {
    if constexpr (std::is_same_v<Format, Sparse>) {
      const uint4 fragments[] = {block.fragments[0][thread], block.fragments[1][thread]};
      const unsigned places = block.places[thread];
      begin_wgmmas();
      sparse_wgmma<0>(sums, fragments[0], descriptor_of(b), places);
      sparse_wgmma<1>(sums, fragments[1], descriptor_of(b) + 4, places);
    } else {
      constexpr int kFragments = Format::kColumns / 16;
      uint4 chunks[Format::kChunks];
      unsigned fragments[kFragments][4];
#pragma unroll
      for (int i = 0; i < Format::kChunks; ++i) chunks[i] = block.chunks[i][thread];
#pragma unroll
      for (int i = 0; i < kFragments; ++i) {
        Format::expand(fragments[i], chunks, i);
        pin(fragments[i]);
      }
      begin_wgmmas();
#pragma unroll
      for (int i = 0; i < kFragments; ++i) {
        wgmma(Fp16{}, sums, fragments[i], descriptor_of(b + i / 4) + i % 4 * 2, add || i > 0);
      }
    }
  }
};

}  // namespace gemmscope::gpu
