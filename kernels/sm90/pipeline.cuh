#pragma once

// Step 5: Hopper's main loop. A producer for each operand has TMA fill a ring of stages. Each
// consumer warpgroup multiplies 64 rows of A by all of B straight from shared memory, and hands the
// sums to an epilogue. Two barriers a stage, `full` and `empty`, are all that ties the roles
// together, so the next tile loads while this one is stored.
//
// A is W unless the output is narrow: the instruction's other side can be fitted to the batch. Two
// blocks can run as a pair on neighbouring tiles: each load of their common operand serves both.
// What a consumer does with a stage depends on the number format, and is in steps.cuh.

#include "kernels/common/combine.cuh"
#include "kernels/sm90/loaders.cuh"
#include "kernels/sm90/pacer.cuh"
#include "kernels/sm90/steps.cuh"

namespace gemmscope::gpu {

struct TmaParams {
  TmaMaps a;
  TmaMaps b;
  Cluster cluster;
  int pace;  ///< Of A.
};

template <typename T, typename Epilogue>
struct HopperShared {
  Epilogue::Shared epilogue[T::kConsumers];
  T::StageOfB b[T::kStages];
  T::StageOfA a[T::kStages];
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

/// A block's place in the grid. A worker is one block or a pair, which these shifts and masks rely
/// on.
struct BlockCoord {
  __device__ explicit BlockCoord(const Cluster& shape)
      : cluster(shape),
        worker(block_index() >> (shape.size() - 1)),
        rank(block_index() & (shape.size() - 1)),
        inside{rank & (shape.a - 1), rank & (shape.b - 1)} {}

  /// This block's tile, given its worker's.
  [[nodiscard]] __device__ Place place(const Place& shared) const {
    return {shared.a * cluster.a + inside.a, shared.b * cluster.b + inside.b};
  }

  Cluster cluster;
  int worker;
  int rank;
  Place inside;
};

/// Loads one operand. `loader_at` makes its loader for a tile. A whole warp runs this, so that the
/// compiler keeps it in uniform registers: a step is a chain of some hundred clocks even so.
template <typename T, typename Shared, typename Stages, typename LoaderAt>
__device__ void produce(Shared& shared, Stages& stages, const GemmParams& params,
                        const BlockCoord& block, Pacer pacer, const LoaderAt& loader_at) {
  Cursor<T::kStages> at;
  for (int index = 0;; ++index) {
    const Piece piece = params.schedule.piece(block.worker, index);
    if (piece.empty()) return;
    const auto loader = loader_at(block.place(params.schedule.place(piece.tile)));
    if (index == 0) {
      await_previous_grid(params.schedule.invites_next);
      pacer.start();
    }
#pragma unroll 1
    for (int step = piece.first; step < piece.last; ++step, at.advance()) {
      // A new barrier counts the lap before its first as over, so the first lap does not wait.
      shared.empty[at.stage].await(at.parity ^ 1U);
      pacer.await_step();
      if (!elected()) continue;
      shared.full[at.stage].arrive_expecting(loader.bytes());
      loader.load(stages[at.stage], step, shared.full[at.stage]);
    }
  }
}

template <typename T, typename Epilogue, typename Shared>
__device__ void consume(Shared& shared, const GemmParams& params, const BlockCoord& block,
                        int consumer, const typename Epilogue::Arguments& arguments) {
  const ConsumerGroup group{thread_index() % kWarpgroup, 1 + consumer,
                            block.rank * T::kConsumers + consumer,
                            block.cluster.size() * T::kConsumers};
  const int partner = rank_in_cluster() - block.rank + group.thread;
  const auto release = [&](int stage) {
    if (stage < 0) return;
    // The Tensor Cores read a stage for a whole consumer, but each thread reads packed weights
    // itself.
    if (T::Step::kPacked) shared.empty[stage].arrive();
    if (group.thread < block.cluster.size()) shared.empty[stage].arrive_in(partner);
  };
  Epilogue epilogue(shared.epilogue[consumer], arguments, group);
  const Turns<T> turns(consumer);
  Cursor<T::kStages> at;
  for (int index = 0;; ++index) {
    const Piece piece = params.schedule.piece(block.worker, index);
    if (piece.empty()) break;
    const Place place = block.place(params.schedule.place(piece.tile));
    const SplitK share = params.schedule.share(block.worker, piece.tile);
    const int a_row = place.a * T::kA + consumer * kConsumerRows;
    const int b_row = place.b * T::kB;
    await_previous_grid(params.schedule.invites_next);
    epilogue.begin(params, a_row);
    typename T::Format::Sum sums[T::kB / 2] = {};
    pin(sums);
    int in_flight = -1;
#pragma unroll 1
    for (int step = piece.first; step < piece.last; ++step, at.advance()) {
      shared.full[at.stage].await(at.parity);
      T::Step::template run<T>(sums, shared.a[at.stage], shared.b[at.stage], turns);
      release(T::Step::kStaysInFlight ? in_flight : at.stage);
      if (T::Step::kStaysInFlight) in_flight = at.stage;
    }
    await_wgmmas<0>();
    pin(sums);
    release(in_flight);
    if (combine<kWarpgroup>(sums, share, params, group) && a_row < params.a.rows &&
        b_row < params.b.rows) {
      epilogue.finish(sums, params, a_row, b_row);
    }
  }
  turns.end();
  // A block must not leave while a partner can still arrive at its barriers.
  if (block.cluster.size() > 1) sync_cluster();
  epilogue.drain();
}

/// The shuffle tells the compiler that a whole warp has one role.
__device__ inline int uniform_warp() { return __shfl_sync(~0U, thread_index() / kWarp, 0); }

/// Every thread calls this first.
template <typename T, typename Shared>
__device__ void set_up(Shared& shared, const TmaParams& tma, const GemmParams& params,
                       const BlockCoord& block, int warp) {
  if (warp == 4 * T::kConsumers && elected()) {
    if (!T::Step::kPacked) prefetch(params.a.rows < T::kA ? tma.a.last : tma.a.whole);
    prefetch(params.b.rows < T::kB ? tma.b.last : tma.b.whole);
    for (int stage = 0; stage < T::kStages; ++stage) {
      shared.full[stage].init(2);
      shared.empty[stage].init((block.cluster.size() + (T::Step::kPacked ? kWarpgroup : 0)) *
                               T::kConsumers);
    }
    publish_barriers();
  }
  __syncthreads();
  if (block.cluster.size() > 1) sync_cluster();
}

/// The first warp of the producers' warpgroup loads A, and the second B.
template <typename T, typename Shared>
__device__ void produce_both(Shared& shared, const TmaParams& tma, const GemmParams& params,
                             const BlockCoord& block, int warp) {
  if (warp % 4 == 0) {
    produce<T>(shared, shared.a, params, block, Pacer(tma.pace), [&](const Place& place) {
      return LoaderOfA<T>(tma.a, params.a, place.a * T::kA, block.inside.b, block.cluster.b == 2);
    });
  } else if (warp % 4 == 1) {
    produce<T>(shared, shared.b, params, block, Pacer(0), [&](const Place& place) {
      return BoxLoader<T, T::kB>(tma.b, params.b, place.b * T::kB, block.inside.a,
                                 block.cluster.a == 2);
    });
  }
}

template <typename T, typename Epilogue>
__global__ void __launch_bounds__(T::kThreads, 1)
    hopper_kernel(const __grid_constant__ TmaParams tma, const __grid_constant__ GemmParams params,
                  const __grid_constant__ typename Epilogue::Arguments arguments) {
  auto& shared = shared_memory<HopperShared<T, Epilogue>>();
  const BlockCoord block(tma.cluster);
  const int warp = uniform_warp();
  const int consumer = warp / 4;
  set_up<T>(shared, tma, params, block, warp);

  // A thread starts with 168 registers, or 128 with three consumers, and the sum must not grow.
  if (consumer == T::kConsumers) {
    if constexpr (T::kLends) shrink_registers<T::kConsumers == 2 ? 24 : 32>();
    produce_both<T>(shared, tma, params, block, warp);
  } else {
    if constexpr (T::kLends) grow_registers<T::kConsumers == 2 ? 240 : 160>();
    consume<T, Epilogue>(shared, params, block, consumer, arguments);
  }
}

}  // namespace gemmscope::gpu
