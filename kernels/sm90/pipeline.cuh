#pragma once

// Step 5: Hopper's main loop. One producer thread has TMA fill a ring of stages. Each consumer
// warpgroup multiplies 64 rows of A by all of B straight from shared memory, and hands the sums to
// an epilogue. Two barriers a stage, `full` and `empty`, are all that ties the roles together, so
// the next tile loads while this one is stored.
//
// A is W unless the output is narrow: the instruction's other side can be fitted to the batch. The
// two blocks of a cluster need the same B, so each loads half of it for both.

#include "kernels/common/combine.cuh"
#include "kernels/common/hopper.cuh"
#include "kernels/common/tensor_map.hpp"

namespace gemmscope::gpu {

inline constexpr int kTeamRows = 64;
inline constexpr int kBoxChunks = 8;

/// A step is `kBoxesPerStep` boxes deep.
template <int kRowsOfA, int kRowsOfB, int kBoxesPerStep, int kRingStages>
struct HopperTile {
  static constexpr int kA = kRowsOfA;
  static constexpr int kB = kRowsOfB;
  static constexpr int kBoxes = kBoxesPerStep;
  static constexpr int kStages = kRingStages;
  static constexpr int kTeams = kA / kTeamRows;
  static constexpr int kThreads = kTeams * kWarpgroup + kWarp;
  static_assert(kA % kTeamRows == 0);
  static_assert(kB % 16 == 0, "half of B must be whole groups of eight swizzled rows");
};

struct Feed {
  CUtensorMap a;
  CUtensorMap b;  ///< Its box is this block's share of B's rows.
  int cluster = 1;
};

template <typename T, typename Epilogue>
struct HopperShared {
  struct Slab {
    uint4 a[T::kA][kBoxChunks];
    uint4 b[T::kB][kBoxChunks];
  } stages[T::kStages][T::kBoxes];
  typename Epilogue::Shared epilogue[T::kTeams];
  Barrier full[T::kStages];
  Barrier empty[T::kStages];
};

/// A place in the ring, and the parity of the lap.
template <int kStages>
struct Cursor {
  int stage = 0;
  unsigned parity = 0;

  __device__ void advance() {
    if (++stage < kStages) return;
    stage = 0;
    parity ^= 1U;
  }
};

/// A block's place in the grid.
struct Seat {
  int worker;
  int rank;
  int cluster;
};

template <typename T, typename Shared>
__device__ void produce(Shared& shared, const Feed& feed, const Job& job, const Seat& seat) {
  const std::uint64_t a_policy = cache_policy(job.schedule.tiles_b == 1 && !(job.early & 2));
  const std::uint64_t b_policy = cache_policy(false);
  const int my_b = seat.rank * (T::kB / 2);
  Cursor<T::kStages> at;
  for (int index = 0;; ++index) {
    const Piece piece = job.schedule.piece(seat.worker, index);
    if (piece.empty()) return;
    const Place place = job.schedule.place(piece.tile);
    const int a_row = (place.a * seat.cluster + seat.rank) * T::kA;
    const int b_row = place.b * T::kB + my_b;
    if (index == 0) await_previous_grid(job.early & 1);
    for (int step = piece.first; step < piece.last; ++step, at.advance()) {
      // A new barrier counts the lap before its first as over, so the first lap does not wait.
      shared.empty[at.stage].await(at.parity ^ 1U);
      Barrier& full = shared.full[at.stage];
      full.arrive_expecting(sizeof shared.stages[0]);
#pragma unroll
      for (int box = 0; box < T::kBoxes; ++box) {
        auto& slab = shared.stages[at.stage][box];
        const int column = (step * T::kBoxes + box) * kBoxColumns;
        load_box(slab.a, feed.a, a_row, column, full, a_policy);
        if (seat.cluster == 1) {
          load_box(slab.b, feed.b, b_row, column, full, b_policy);
        } else {
          multicast_box(slab.b[my_b], feed.b, b_row, column, full, seat.cluster);
        }
      }
    }
  }
}

template <typename Element, typename T, typename Epilogue, typename Shared>
__device__ void consume(Shared& shared, const Job& job, const Seat& seat, int team,
                        const typename Epilogue::Arguments& arguments) {
  const Team crew{thread_index() % kWarpgroup, 1 + team, seat.rank * T::kTeams + team,
                  seat.cluster * T::kTeams};
  const auto release = [&](int stage) {
    if (lane_index() < seat.cluster) shared.empty[stage].arrive_in(lane_index());
  };
  Epilogue epilogue(shared.epilogue[team], arguments, crew);
  Cursor<T::kStages> at;
  await_previous_grid(job.early & 1);
  for (int index = 0;; ++index) {
    const Piece piece = job.schedule.piece(seat.worker, index);
    if (piece.empty()) break;
    const Place place = job.schedule.place(piece.tile);
    const Share share = job.schedule.share(seat.worker, piece.tile);
    const int a_row = (place.a * crew.count + crew.index) * kTeamRows;
    epilogue.begin(job, a_row);
    float sums[T::kB / 2] = {};
    pin(sums);
    int previous = 0;
    for (int step = piece.first; step < piece.last; ++step, at.advance()) {
      shared.full[at.stage].await(at.parity);
      begin_wgmmas();
#pragma unroll
      for (int box = 0; box < T::kBoxes; ++box) {
        const auto& slab = shared.stages[at.stage][box];
        const std::uint64_t a = descriptor_of(slab.a[team * kTeamRows]);
        const std::uint64_t b = descriptor_of(slab.b);
#pragma unroll
        for (int chunk = 0; chunk < kBoxChunks; chunk += 2) {
          wgmma(Element{}, sums, a + chunk, b + chunk);
        }
      }
      commit_wgmmas();
      // This step stays in flight, so the Tensor Cores never wait for the next to be issued.
      await_wgmmas<1>();
      if (step > piece.first) release(previous);
      previous = at.stage;
    }
    await_wgmmas<0>();
    pin(sums);
    release(previous);
    if (a_row < job.a.rows && combine<kWarpgroup>(sums, share, job.partials, crew)) {
      epilogue.finish(sums, job, a_row, place.b * T::kB);
    }
  }
  epilogue.drain();
}

template <typename Element, typename T, typename Epilogue>
__global__ void __launch_bounds__(T::kThreads)
    hopper_kernel(const __grid_constant__ Feed feed, const __grid_constant__ Job job,
                  const __grid_constant__ typename Epilogue::Arguments arguments) {
  auto& shared = shared_memory<HopperShared<T, Epilogue>>();
  const Seat seat{block_index() >> (feed.cluster - 1), block_index() & (feed.cluster - 1),
                  feed.cluster};
  // The shuffle tells the compiler that a whole warp has one role.
  const int team = __shfl_sync(~0U, thread_index() / kWarpgroup, 0);
  if (team == T::kTeams && elected()) {
    prefetch(feed.a);
    prefetch(feed.b);
    for (int stage = 0; stage < T::kStages; ++stage) {
      shared.full[stage].init(1);
      shared.empty[stage].init(seat.cluster * T::kTeams * kWarpgroup / kWarp);
    }
    publish_barriers();
  }
  __syncthreads();
  if (seat.cluster > 1) meet_cluster();

  if (team < T::kTeams) {
    consume<Element, T, Epilogue>(shared, job, seat, team, arguments);
  } else if (elected()) {
    produce<T>(shared, feed, job, seat);
  }
  // A block must not leave while its partner can still arrive at its barriers.
  if (seat.cluster > 1) meet_cluster();
}

}  // namespace gemmscope::gpu
