#pragma once

// Adds up the parts of a shared tile in the same launch. Each worker leaves its sums in L2, and
// the last to arrive adds them in the order of K, so a result never depends on who was last.
// Nobody waits for anybody, so the workers need not all be running at once.

#include "kernels/common/job.hpp"
#include "kernels/common/output.cuh"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

/// The threads that hold a tile's sums, or one of `count` equal slices of them.
struct Team {
  int thread = 0;
  int barrier = 0;
  int index = 0;
  int count = 1;
};

/// Returns whether this team now holds the tile's complete sums, and so must store them.
template <int kThreads, int kCount>
__device__ bool combine(float (&sums)[kCount], const Share& share, const Partials& partials,
                        const Team& team) {
  if (share.parts == 1) return true;
  constexpr int kWidth = kCount % 4 == 0 ? 4 : 1;
  using Vector = std::conditional_t<kWidth == 4, float4, float>;
  constexpr int kVectors = kCount / kWidth;
  const auto slot = [&](int part) {
    const int number = (share.first_slot + part) * team.count + team.index;
    return reinterpret_cast<Vector*>(partials.sums) + number * kVectors * kThreads + team.thread;
  };

  Vector* mine = slot(share.part);
#pragma unroll
  for (int i = 0; i < kVectors; ++i) {
    Vector vector;
    memcpy(&vector, sums + i * kWidth, sizeof vector);
    __stcg(mine + i * kThreads, vector);
  }
  meet<kThreads>(team.barrier);
  const unsigned others = share.parts - 1;
  unsigned* counter = partials.counters + share.counter * kMostTeams + team.index;
  const bool last = team.thread == 0 && count_arrival(counter, others) == others;
  if (!meet_and_vote<kThreads>(team.barrier, last)) return false;

  // Addition commutes, so either of the first two parts can start from its own registers.
  const int held = share.part < 2 ? share.part : -1;
  if (held < 0) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums[i] = -0.0F;
  }
  // A small tile fetches several parts at once, or each would cost a trip to L2.
  constexpr int kAtOnce = std::clamp(64 / kCount, 1, 16);
  for (int first = 0; first < share.parts; first += kAtOnce) {
    if (kAtOnce == 1 && first == held) continue;
#pragma unroll
    for (int i = 0; i < kVectors; ++i) {
      Vector vectors[kAtOnce];
#pragma unroll
      for (int p = 0; p < kAtOnce; ++p) {
        vectors[p] = __ldcg(slot(min(first + p, share.parts - 1)) + i * kThreads);
      }
#pragma unroll
      for (int p = 0; p < kAtOnce; ++p) {
        const bool wanted = kAtOnce == 1 || (first + p < share.parts && first + p != held);
        float values[kWidth];
        memcpy(values, &vectors[p], sizeof values);
#pragma unroll
        for (int j = 0; j < kWidth; ++j) sums[i * kWidth + j] += wanted ? values[j] : -0.0F;
      }
    }
  }
  return true;
}

/// Ends a piece whose warps each summed a part of K and left a layer of sums in shared memory.
template <typename Element, int kThreads, int kLayers, int kA, int kB>
__device__ void finish_layers(const float (&layers)[kLayers][kB][kA], const Job& job, int tile) {
  constexpr int kCount = ceil_div(kA * kB, kThreads);
  float sums[kCount] = {};
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int at = min(i * kThreads + thread_index(), kA * kB - 1);
#pragma unroll
    for (int layer = 0; layer < kLayers; ++layer) sums[i] += layers[layer][at / kA][at % kA];
  }
  const Share share = job.schedule.share(block_index(), tile);
  if (!combine<kThreads>(sums, share, job.partials, {thread_index()})) return;
  const Place place = job.schedule.place(tile);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int at = i * kThreads + thread_index();
    if (at < kA * kB) store<Element>(job, place.a * kA + at % kA, place.b * kB + at / kA, sums[i]);
  }
}

}  // namespace gemmscope::gpu
