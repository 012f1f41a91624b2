#pragma once

// Step 5: Hopper's main loop. A producer for each operand has TMA fill a ring of stages. Each
// consumer warpgroup multiplies slices of 64 rows of A by all of B straight from shared memory, and
// hands the sums to an epilogue. Two barriers a stage, `full` and `empty`, are all that ties the
// roles together, so the next tile loads while this one is stored.
//
// Either X or W is A, since B's side of the instruction can be any multiple of 8: it is fitted to a
// small batch, or to a width that fills the GPU. Two blocks can run as a pair on neighbouring
// tiles: each load of their common operand serves both. What a consumer does with a stage depends
// on the number format, and is in steps.cuh.

#include "kernels/common/combine.cuh"
#include "kernels/sm90/loaders.cuh"
#include "kernels/sm90/pacer.cuh"
#include "kernels/sm90/set_up.cuh"
#include "kernels/sm90/steps.cuh"

namespace gemmscope::gpu {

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

  __device__ void skip(unsigned steps) {
    parity ^= (stage + steps) / kStages % 2;
    stage = static_cast<int>((stage + steps) % kStages);
  }
};

/// Loads one operand. `loader_of` makes its loader for a tile. A whole warp runs this, so that the
/// compiler keeps it in uniform registers: a step is a chain of some hundred clocks even so.
template <typename T, typename Shared, typename LoaderOf>
__device__ void produce(Shared& shared, const GemmParams& params, const BlockCoord& block,
                        bool for_both, bool has_first_tiles, Pacer pacer,
                        const LoaderOf& loader_of) {
  Cursor<T::kStages> at;
  WorkList<T> list(params, block);
  bool first = true;
  for (Work work; list.next(work); first = false) {
    const auto loader = loader_of(work);
    if (first) [[likely]] {
      await_barriers_as_producer();
      if (for_both) [[unlikely]]
        block.await_partner();
      await_previous_grid(params.schedule.invites_next);
      const int loaded = has_first_tiles ? min(work.piece.last - work.piece.first, kFirstSteps) : 0;
      work.piece.first += loaded;
      at.skip(loaded);
      pacer.start(loaded);
    }
    loader.with_load([&](const auto& load) {
#pragma unroll 1
      for (int step = work.piece.first; step < work.piece.last; ++step, at.advance()) {
        // A new barrier counts the lap before its first as over, so the first lap does not wait.
        shared.empty[at.stage].await(at.parity ^ 1U);
        pacer.await_step();
        if (!elected()) continue;
        shared.full[at.stage].arrive_expecting(loader.bytes());
        load(at.stage, step, shared.full[at.stage]);
      }
    });
  }
  if (first) await_barriers_as_producer();
  if (first || !for_both) block.await_partner();
}

/// The first warp of the producers' warpgroup loads A, and the second B.
template <typename T, typename Shared>
__device__ void produce_both(Shared& shared, const TmaParams& tma, const GemmParams& params,
                             const BlockCoord& block, int warp) {
  const int side = warp % 4;
  const bool for_both = (side == 0 ? block.cluster.b : block.cluster.a) == 2;
  if (side >= 2) {
    block.await_partner();
    return;
  }
  const TmaOperand& operand = tma.operands[side];
  if constexpr (T::Step::kPacked) {
    if (side == 0) {
      return produce<T>(shared, params, block, false, tma.has_first_tiles, Pacer(operand.pace),
                        [&](const Work& work) {
                          return
                              typename T::Step::template Loader<T>(shared.a, operand, params, work);
                        });
    }
  }
  const BoxRing ring =
      side == 0 ? BoxRing{reinterpret_cast<uint4*>(shared.a), T::kA, for_both, block.inside.b}
                : BoxRing{reinterpret_cast<uint4*>(shared.b), T::kB, for_both, block.inside.a};
  produce<T>(shared, params, block, for_both, tma.has_first_tiles, Pacer(operand.pace),
             [&](const Work& work) {
               return BoxLoader<T>(operand, ring, side == 0 ? Range(work.a) : Range(work.b), work);
             });
}

/// Calls `use` with the way that the operands lie. B is transposed only in whole squares.
template <typename T, typename Use>
__device__ void with_transposition(const GemmParams& params, const Use& use) {
  if constexpr (T::Step::kTransposes) {
    const bool a = params.a.order == Order::transposed;
    if constexpr (T::kB % kSquareSide == 0) {
      if (params.b.order == Order::transposed) [[unlikely]] {
        return a ? use(Transposed<true, true>{}) : use(Transposed<false, true>{});
      }
    }
    if (a) [[unlikely]]
      return use(Transposed<true, false>{});
  }
  use(Transposed<>{});
}

template <typename T, typename Shared>
class Consumer {
  static_assert(sizeof(float[T::kA][T::kB]) <= sizeof(Shared::a) + sizeof(Shared::b),
                "a cluster passes sums through the stages");

 public:
  __device__ Consumer(Shared& shared, const GemmParams& params, const BlockCoord& block, int index)
      : shared_(shared),
        params_(params),
        block_(block),
        index_(index),
        slice_(T::kPingPong ? 0 : index / T::kLayers),
        group_{thread_index() % kWarpgroup, 1 + index, block.rank * T::kSlices + slice_,
               block.cluster.size() * T::kSlices, sizeof shared.epilogue},
        partner_(rank_in_cluster() - block.rank + group_.thread),
        tile_turns_(index),
        step_turns_(index) {}

  template <typename Epilogue>
  __device__ void run(const Epilogue::Arguments& arguments) {
    Epilogue epilogue(shared_.epilogue[index_], arguments, group_);
    await_barriers();
    block_.await_partner();
    WorkList<T> list(params_, block_);
    int owner = 0;  // Of the next tile, in a ping-pong.
    for (Work work; list.next(work); owner ^= T::kPingPong ? 1 : 0) {
      if (T::kPingPong && owner != index_) {
        at_.skip(work.piece.last - work.piece.first);
        continue;
      }
      const SplitK share = params_.schedule.share(block_.worker, work.piece.tile);
      await_previous_grid(params_.schedule.invites_next);
      Work own = work;
      own.a.first += slice_ * kSliceRows;
      epilogue.begin(params_, own);
      typename T::Sums sums = {};
      with_transposition<T>(params_, [&]<typename Lie>(Lie /*lie*/) { multiply<Lie>(sums, work); });
      if constexpr (T::kLayers > 1) {
        if (!add_layers(sums[0])) continue;
      }
      if (T::kSharesTiles && !combine<kWarpgroup, Epilogue::kStoredBy, /*kCallerAwaits=*/true>(
                                 sums[0], share, params_, group_))
        continue;
#pragma unroll
      for (int i = 0; i < T::kOwnSlices; ++i, own.a.first += kSliceRows) {
        if (own.a.first < own.a.end && own.b.first < own.b.end)
          epilogue.finish(sums[i], params_, own);
      }
      if (T::kSharesTiles && params_.schedule.clustered > 1) await_cluster();
    }
    tile_turns_.end(owner);
    step_turns_.end(0);
    // A block must not leave while a partner can still arrive at its barriers.
    if (block_.cluster.size() > 1) sync_cluster();
    epilogue.end();
    if (T::Step::kExperts && params_.experts.ragged == Ragged::m) [[unlikely]] {
      clear_last_rows(params_.experts, params_.output, 4 * T::kConsumers);
    }
  }

 private:
  template <typename Lie>
  __device__ void multiply(T::Sums& sums, const Work& work) {
    using Step = T::Step;
    Step multiplier;
    multiplier.template begin<T>(params_, work, slice_);
    pin_all(sums);
    tile_turns_.await();
    int in_flight = -1;
#pragma unroll 1
    for (int step = work.piece.first; step < work.piece.last; ++step, at_.advance()) {
      shared_.full[at_.stage].await(at_.parity);
      multiplier.template run<Lie, T>(sums, {shared_.a[at_.stage], shared_.b[at_.stage], slice_,
                                             index_ % T::kLayers, step, step_turns_});
      release(Step::kStaysInFlight ? in_flight : at_.stage);
      if (Step::kStaysInFlight) in_flight = at_.stage;
    }
    tile_turns_.pass();
    await_wgmmas<0>();
    pin_all(sums);
    release(in_flight);
  }

  /// Only the first consumer of a slice stores, so the others' sums can pass through their
  /// epilogues' memory. Returns whether this is the first.
  template <int kCount>
  __device__ bool add_layers(float (&sums)[kCount]) {
    constexpr int kFirstBarrier = 10;
    using Sums = Slot<float, kWarpgroup, kCount>;
    static_assert(sizeof(Sums) <= sizeof shared_.epilogue[0]);
    const auto slot_of = [&](int layer) {
      return reinterpret_cast<Sums*>(&shared_.epilogue[T::kLayers * slice_ + layer]);
    };
    const bool first = index_ % T::kLayers == 0;
    if (!first) slot_of(index_ % T::kLayers)->write(sums, group_.thread);
    sync_warps(kFirstBarrier + slice_, T::kLayers * kWarpgroup);
    if (first) Sums::add(sums, group_.thread, 1, T::kLayers, slot_of);
    sync_warps(kFirstBarrier + slice_, T::kLayers * kWarpgroup);
    return first;
  }

  __device__ static void pin_all(T::Sums& sums) {
#pragma unroll
    for (int i = 0; i < T::kOwnSlices; ++i) pin(sums[i]);
  }

  __device__ void release(int stage) {
    if (stage < 0) return;
    // The Tensor Cores read a stage for a whole consumer, but each warp reads packed weights
    // itself.
    if constexpr (T::Step::kPacked) {
      __syncwarp();
      if (lane_index() == 0) shared_.empty[stage].arrive();
    }
    if (group_.thread < block_.cluster.size()) shared_.empty[stage].arrive_in(partner_);
  }

  Shared& shared_;
  const GemmParams& params_;
  BlockCoord block_;
  int index_;
  int slice_;
  ConsumerGroup group_;
  int partner_;
  Turns<T::kPingPong> tile_turns_;
  StepTurns<T> step_turns_;
  Cursor<T::kStages> at_;
};

/// The shuffle tells the compiler that a whole warp has one role.
__device__ inline int uniform_warp() { return __shfl_sync(~0U, thread_index() / kWarp, 0); }

/// The compiler would work out the address of shared memory again in every step, from a special
/// register. That read waits for all loads before it, which cost `fp8-block` 7%.
template <typename Shared>
__device__ Shared& held_in_register(Shared& shared) {
  const unsigned address = __shfl_sync(~0U, shared_address(&shared), 0);
  return *static_cast<Shared*>(__builtin_assume_aligned(__cvta_shared_to_generic(address), 1024));
}

template <typename T, typename Epilogue>
__global__ void __launch_bounds__(T::kThreads, 1)
    hopper_kernel(const __grid_constant__ TmaParams tma, const __grid_constant__ GemmParams params,
                  const __grid_constant__ typename Epilogue::Arguments arguments) {
  using Shared = HopperShared<T, Epilogue>;
  auto& shared = shared_memory<Shared>();
  const int warp = uniform_warp();
  const int consumer = warp / 4;
  // Of all ways to ask, this one makes the compiler put the producers' code first, where it is
  // fetched soonest.
  if (!__any_sync(~0U, consumer != T::kConsumers)) [[likely]] {
    // A thread starts with 168 registers, or 128 with three consumers, and the sum must not grow.
    if constexpr (T::kLends) shrink_registers<T::kConsumers == 2 ? 40 : 32>();
    set_up<T>(shared, tma, params, warp);
    produce_both<T>(shared, tma, params, BlockCoord(tma), warp);
  } else {
    if (tma.cluster.size() > 1) arrive_in_cluster</*kReleases=*/false>();
    prefetch_first_steps<T>(tma, params);
    if constexpr (T::kLends) grow_registers<T::kConsumers == 2 ? 232 : 160>();
    Consumer<T, Shared>(held_in_register(shared), params, BlockCoord(tma), consumer)
        .template run<Epilogue>(arguments);
  }
}

}  // namespace gemmscope::gpu
