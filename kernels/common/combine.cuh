#pragma once

// Adds up the parts of a shared tile in the same launch, always in the order of K, so that a result
// never depends on who finished first.

#include "kernels/common/output.cuh"
#include "kernels/common/params.hpp"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

/// The threads that hold a tile's sums, or one of `count` equal slices of them.
struct ConsumerGroup {
  int thread = 0;
  int barrier = 0;
  int index = 0;
  int count = 1;
  int stages_at = 0;  ///< The byte of shared memory from which the epilogue uses none.
};

/// The fewest threads that can store their sums without the others.
enum class StoredBy : std::uint8_t { group, warp };

/// A thread's sums, moved in the widest vectors that divide them. Those of a consumer interleave.
template <typename Sum, int kThreads, int kCount>
struct Slot {
  static constexpr int kWidth = kCount % 4 == 0 ? 4 : 1;
  static constexpr int kVectors = kCount / kWidth;
  struct alignas(kWidth * sizeof(Sum)) Vector {
    Sum values[kWidth];
  };

  __device__ void write(const Sum (&sums)[kCount], int thread) {
#pragma unroll
    for (int i = 0; i < kVectors; ++i) {
      Vector vector;
#pragma unroll
      for (int j = 0; j < kWidth; ++j) vector.values[j] = sums[i * kWidth + j];
      vectors[i][thread] = vector;
    }
  }

  /// Adds the slots `slot_of(part)` from `first` up to `last`. Up to 64 numbers load at
  /// once, or each would cost a trip of its own.
  template <typename SlotOf>
  __device__ static void add(Sum (&sums)[kCount], int thread, int first, int last,
                             const SlotOf& slot_of) {
    constexpr int kParts = std::clamp(64 / kCount, 1, 8);
    // Fewer fit beside more than 128 sums, or beside 96 in a block of three consumers.
    constexpr int kBatch =
        std::min(kVectors, (kCount > 64 && kCount <= 96) || kCount > 128 ? 8 : 16);
#pragma unroll 1
    for (int part = first; part < last; part += kParts) {
#pragma unroll
      for (int start = 0; start < kVectors; start += kBatch) {
        Vector loaded[kParts][kBatch] = {};
        const int count = min(kBatch, kVectors - start);
#pragma unroll
        for (int i = 0; i < kParts * kBatch; ++i) {
          if (i % kBatch < count && (kParts == 1 || part + i / kBatch < last)) {
            loaded[i / kBatch][i % kBatch] =
                slot_of(part + i / kBatch)->vectors[start + i % kBatch][thread];
          }
        }
        __syncwarp();  // Keeps the compiler from pairing each load with its addition.
#pragma unroll
        for (int i = 0; i < kParts * kBatch * kWidth; ++i) {
          const int at = i % (kBatch * kWidth);
          if (at / kWidth >= count) continue;
          sums[start * kWidth + at] +=
              loaded[i / (kBatch * kWidth)][at / kWidth].values[at % kWidth];
        }
      }
    }
  }

  Vector vectors[kVectors][kThreads];
};

/// Each worker leaves its sums in L2, and the last to arrive adds them up. Nobody waits for
/// anybody, so the workers need not all be running at once.
template <int kThreads, typename Sum, int kCount>
__device__ bool combine_in_cache(Sum (&sums)[kCount], const SplitK& share, const Partials& partials,
                                 const ConsumerGroup& group) {
  using Sums = Slot<Sum, kThreads, kCount>;
  const auto slot_of = [&](int part) {
    return static_cast<Sums*>(partials.sums) + (share.first_slot + part) * group.count +
           group.index;
  };
  slot_of(share.part)->write(sums, group.thread);
  sync_warps(group.barrier, kThreads);
  const unsigned others = share.parts - 1;
  unsigned* counter = partials.counters + share.counter * kMostConsumers + group.index;
  const bool last = group.thread == 0 && count_arrival(counter, others) == others;
  if (!sync_and_vote(group.barrier, kThreads, last)) return false;

  // Addition commutes, so either of the first two parts can start from its own registers.
  const bool held = share.part < 2;
#pragma unroll
  for (int i = 0; i < kCount; ++i) sums[i] = held ? sums[i] : 0;
  Sums::add(sums, group.thread, held ? 1 : 0, share.parts,
            [&](int part) { return slot_of(held && part == 1 ? 1 - share.part : part); });
  return true;
}

/// The workers of a cluster each finish a share of the tile, and read the others' sums for it from
/// their shared memory. That saves two trips to L2. The sums overlay the stages, since a clustered
/// worker has only one piece.
template <int kThreads, StoredBy kStoredBy, bool kCallerAwaits, typename Sum, int kCount>
__device__ bool combine_in_cluster(Sum (&sums)[kCount], const SplitK& share,
                                   const ConsumerGroup& group) {
  using Sums = Slot<Sum, kThreads, kCount>;
  constexpr int kBlockBarrier = 15;
  const int thread = group.index * kThreads + group.thread;
  const int unit = __shfl_sync(~0U, kStoredBy == StoredBy::warp ? thread / kWarp : group.index, 0);
  const bool finishes = unit % share.parts == share.part;
  Sums* mine = reinterpret_cast<Sums*>(&shared_memory<std::byte>() + group.stages_at) + group.index;
  sync_warps(kBlockBarrier, group.count * kThreads);
  if (!finishes) mine->write(sums, group.thread);
  sync_cluster();
  if (finishes) {
    Sums::add(sums, group.thread, 1, share.parts, [&](int other) {
      const int part = share.part + other;
      return in_block(mine, part < share.parts ? part : part - share.parts);
    });
  }
  pin(sums);
  // A block's shared memory ends with the block, so none may leave before all have read.
  arrive_in_cluster</*kReleases=*/false>();
  if (!finishes || !kCallerAwaits) await_cluster();
  return finishes;
}

/// Returns whether this consumer now holds the tile's complete sums, and so must store them. If
/// `kCallerAwaits`, it must then call await_cluster in a clustered schedule.
template <int kThreads, StoredBy kStoredBy = StoredBy::group, bool kCallerAwaits = false,
          typename Sum, int kCount>
__device__ bool combine(Sum (&sums)[kCount], const SplitK& share, const GemmParams& params,
                        const ConsumerGroup& group) {
  if (share.parts == 1) return true;
  if (params.schedule.clustered > 1)
    return combine_in_cluster<kThreads, kStoredBy, kCallerAwaits>(sums, share, group);
  return combine_in_cache<kThreads>(sums, share, params.partials, group);
}

/// Ends a piece whose warps each summed a part of K and left a layer of sums in shared memory.
template <typename Format, int kThreads, typename Sum, int kLayers, int kA, int kB>
__device__ void finish_layers(const Sum (&layers)[kLayers][kB][kA], const GemmParams& params,
                              const Place& place, const SplitK& share) {
  constexpr int kCount = ceil_div(kA * kB, kThreads);
  Sum sums[kCount] = {};
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int at = min(i * kThreads + thread_index(), kA * kB - 1);
#pragma unroll
    for (int layer = 0; layer < kLayers; ++layer) sums[i] += layers[layer][at / kA][at % kA];
  }
  if (!combine<kThreads>(sums, share, params, {thread_index()})) return;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int at = i * kThreads + thread_index();
    if (at >= kA * kB) break;
    store<Format, StoresFrom::unrolled_loop>(params, place.a * kA + at % kA, place.b * kB + at / kA,
                                             sums[i], place.matrix);
  }
}

}  // namespace gemmscope::gpu
