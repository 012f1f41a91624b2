#pragma once

// What a consumer does with one stage. There are three ways, and a format takes the one it needs.
// Where a step waits for its own products, the block's other consumer keeps the Tensor Cores busy.

#include <climits>

#include "kernels/common/operands/packed.cuh"
#include "kernels/sm90/tile.cuh"

namespace gemmscope::gpu {

/// Two consumers can fall into step, and then both leave the Tensor Cores idle at the same time.
/// Taking turns prevents that, and pays for its barriers where a turn is long.
template <typename T>
class Turns {
  static constexpr bool kOn = T::kConsumers == 2 && T::kB >= T::Step::kTurnsFrom;
  static constexpr int kFirstBarrier = 8;

 public:
  __device__ explicit Turns(int consumer) : consumer_(consumer) {
    if (consumer == 1) pass();
  }

  [[nodiscard]] __device__ int consumer() const { return consumer_; }

  __device__ void await() const {
    if (kOn) sync_warps(kFirstBarrier + consumer_, 2 * kWarpgroup);
  }
  __device__ void pass() const {
    if (kOn) arrive(kFirstBarrier + 1 - consumer_, 2 * kWarpgroup);
  }
  __device__ void end() const {
    if (consumer_ == 0) await();
  }

 private:
  int consumer_;
};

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
  template <int kConsumers, int kBoxes>
  using Stage = uint4[kBoxes][kConsumers * kConsumerRows][kBoxChunks];
  static constexpr int kConsumerSpace = kConsumerRows;
  static constexpr int kFewestBoxes = 1;
  static constexpr bool kPacked = false;
  /// The Tensor Cores then never wait for the next step to be issued.
  static constexpr bool kStaysInFlight = true;
  static constexpr int kTurnsFrom = INT_MAX;  ///< In rows of B.
  static constexpr int kOverhead = 19;        ///< What A costs, as the rows of B that take as long.
  static constexpr OperandPrep kPrep = kPlainOperands;

  template <typename T, typename Sums>
  __device__ static void run(Sums& sums, const T::StageOfA& a, const T::StageOfB& b,
                             const Turns<T>& turns) {
    begin_wgmmas();
#pragma unroll
    for (int box = 0; box < T::kBoxes; ++box) {
      multiply_box(Format{}, sums, descriptor_of(a[box][turns.consumer() * kConsumerRows]),
                   descriptor_of(b[box]), true);
    }
    commit_wgmmas();
    await_wgmmas<1>();
  }
};

/// A Tensor Core truncates its sums, in FP8 to about 14 bits. So each box starts from zero, and
/// CUDA cores add its result. A wide tile goes in two halves, to leave registers for that.
template <typename Format>
struct Promoted : Direct<Format> {
  static constexpr bool kStaysInFlight = false;
  static constexpr bool kSplit = std::is_same_v<Format, Split>;
  static constexpr int kTurnsFrom = kSplit ? 128 : INT_MAX;
  static constexpr int kOverhead = 22;
  static constexpr OperandPrep kPrep = kSplit ? kSplitOperands<16> : kPlainOperands;

  template <typename T, typename Sums>
  __device__ static void run(Sums& sums, const T::StageOfA& a, const T::StageOfB& b,
                             const Turns<T>& turns) {
    constexpr int kWidth = T::kB > 176 ? T::kB / 2 : T::kB;
#pragma unroll
    for (int box = 0; box < T::kBoxes; ++box) {
#pragma unroll
      for (int first = 0; first < T::kB; first += kWidth) {
        float part[kWidth / 2];
        turns.await();
        begin_wgmmas();
        multiply_box(Format{}, part, descriptor_of(a[box][turns.consumer() * kConsumerRows]),
                     descriptor_of(b[box][first]), false);
        commit_wgmmas();
        turns.pass();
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
  template <int kConsumers, int kBoxes>
  using Stage = Block[kConsumers][kBoxes / kFewestBoxes];
  static constexpr int kConsumerSpace = sizeof(Block) / kFewestBoxes / kBoxBytes;
  static constexpr bool kPacked = true;
  static constexpr bool kStaysInFlight = false;
  static constexpr int kTurnsFrom = 256 / kFewestBoxes;
  static constexpr int kOverhead = 44;
  static constexpr OperandPrep kPrep = kPackedOperands<Format>;

  template <typename T, int kCount>
  __device__ static void run(float (&sums)[kCount], const T::StageOfA& a, const T::StageOfB& b,
                             const Turns<T>& turns) {
    static_assert(kPackedDepth % (T::kBoxes * kBoxBytes / Format::kBytes) == 0);
    constexpr int kBlocks = T::kBoxes / kFewestBoxes;
    constexpr bool kGrouped = requires(Block block) { block.scales; };
    // A group's sums are kept apart until they have their scale.
    float parts[kGrouped ? kBlocks : 1][kCount];
    float scales[kBlocks][2];
#pragma unroll
    for (int i = 0; i < kBlocks; ++i) {
      if constexpr (kGrouped) {
        memcpy(scales[i], &a[turns.consumer()][i].scales[thread_index() % kWarpgroup / 4],
               sizeof scales[i]);
        pin(scales[i]);
      }
      multiply(kGrouped ? parts[i] : sums, a[turns.consumer()][i], b + i * kFewestBoxes, turns,
               !kGrouped);
      commit_wgmmas();
      turns.pass();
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
  template <typename Sums, typename Box, typename T>
  __device__ static void multiply(Sums& sums, const Block& block, const Box* b,
                                  const Turns<T>& turns, bool add) {
    const int thread = thread_index() % kWarpgroup;
    if constexpr (std::is_same_v<Format, Sparse>) {
      const uint4 fragments[] = {block.fragments[0][thread], block.fragments[1][thread]};
      const unsigned places = block.places[thread];
      turns.await();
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
      turns.await();
      begin_wgmmas();
#pragma unroll
      for (int i = 0; i < kFragments; ++i) {
        wgmma(Fp16{}, sums, fragments[i], descriptor_of(b + i / 4) + i % 4 * 2, add || i > 0);
      }
    }
  }
};

}  // namespace gemmscope::gpu
