#pragma once

// Step 5: Hopper's main loop. One producer thread has TMA fill a ring of stages. Each consumer
// warpgroup multiplies 64 rows of A by all of B straight from shared memory, and hands the sums to
// an epilogue. Two barriers a stage, `full` and `empty`, are all that ties the roles together, so
// the next tile loads while this one is stored.
//
// A is W unless the output is narrow: the instruction's other side can be fitted to the batch. Two
// blocks can run as a pair on neighbouring tiles: each loads half of their common operand for both.

#include <numeric>

#include "kernels/common/combine.cuh"
#include "kernels/common/hopper.cuh"
#include "kernels/common/tensor_map.hpp"

namespace gemmscope::gpu {

inline constexpr int kTeamRows = 64;
inline constexpr int kBoxChunks = 8;

/// The rows of Y that an epilogue keeps in shared memory at a time. With fewer, a 192x192 tile has
/// room for a fourth stage.
constexpr int band_rows(int b_rows) { return std::gcd(b_rows, b_rows == 192 ? 32 : 64); }

/// A tile, with as many stages as fit beside the epilogue's two bands.
template <int kRowsOfA, int kRowsOfB>
struct HopperTile {
  static constexpr int kA = kRowsOfA;
  static constexpr int kB = kRowsOfB;
  /// A small tile takes several boxes a step, for stages of 24 to 40 KB, to spread the cost of its
  /// barriers.
  static constexpr int kBoxes = kA + kB <= 80 ? 4 : std::clamp(320 / (kA + kB), 1, 2);
  static constexpr int kSharedRows = 226 * 1024 / (kBoxChunks * kChunkBytes);
  static constexpr int kStages =
      std::min((kSharedRows - kA / kTeamRows * 2 * band_rows(kB)) / (kBoxes * (kA + kB)), 8);
  static constexpr int kTeams = kA / kTeamRows;
  /// With several consumers, the producer is a whole warpgroup so that it can lend them registers.
  static constexpr bool kLends = kTeams > 1;
  static constexpr int kThreads = kTeams * kWarpgroup + (kLends ? kWarpgroup : kWarp);
  static_assert(kA % kTeamRows == 0);
  static_assert(kB % 16 == 0, "half of B must be whole groups of eight swizzled rows");
};

/// How TMA loads one operand. It would fill rows past the edge with zeros, but at about 20 clocks
/// a row. So the last box is cut short, and the rest of its tile only feeds sums that are dropped.
struct Boxes {
  CUtensorMap whole;
  CUtensorMap last;
  int rows = 0;  ///< Of a whole box: one block's share of a tile.
};

struct Feed {
  Boxes a;
  Boxes b;
  Cluster cluster;
};

template <typename T, typename Epilogue>
struct HopperShared {
  struct Slab {
    uint4 a[T::kA][kBoxChunks];
    uint4 b[T::kB][kBoxChunks];
  } stages[T::kStages][T::kBoxes];
  Epilogue::Shared epilogue[T::kTeams];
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
struct Seat {
  __device__ explicit Seat(const Cluster& shape)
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

/// Loads one operand's tile or, if both blocks of a pair need it, one half of it for both.
class Loader {
 public:
  __device__ Loader(const Boxes& boxes, int rows, int first_row, int half, bool for_both)
      : offset_(half * boxes.rows),
        row_(first_row + offset_),
        inside_(row_ < rows),
        for_both_(for_both),
        map_(row_ + boxes.rows <= rows ? boxes.whole : boxes.last) {}

  __device__ void load(uint4 (*tile)[kBoxChunks], int column, Barrier& full) const {
    if (inside_ && for_both_) multicast_box(tile[offset_], map_, row_, column, full, 0b11);
    if (inside_ && !for_both_) load_box(tile[offset_], map_, row_, column, full);
  }

 private:
  int offset_;
  int row_;
  bool inside_;
  bool for_both_;
  const CUtensorMap& map_;
};

template <typename T, typename Shared>
__device__ void produce(Shared& shared, const Feed& feed, const Job& job, const Seat& seat) {
  Cursor<T::kStages> at;
  for (int index = 0;; ++index) {
    const Piece piece = job.schedule.piece(seat.worker, index);
    if (piece.empty()) return;
    const Place place = seat.place(job.schedule.place(piece.tile));
    const Loader a(feed.a, job.a.rows, place.a * T::kA, seat.inside.b, seat.cluster.b == 2);
    const Loader b(feed.b, job.b.rows, place.b * T::kB, seat.inside.a, seat.cluster.a == 2);
    const int rows = max(min(job.a.rows - place.a * T::kA, T::kA), 0) +
                     max(min(job.b.rows - place.b * T::kB, T::kB), 0);
    if (index == 0) await_previous_grid(job.schedule.invites_next);
#pragma unroll 1
    for (int step = piece.first; step < piece.last; ++step, at.advance()) {
      // A new barrier counts the lap before its first as over, so the first lap does not wait.
      shared.empty[at.stage].await(at.parity ^ 1U);
      Barrier& full = shared.full[at.stage];
      full.arrive_expecting(rows * T::kBoxes * kBoxChunks * kChunkBytes);
#pragma unroll
      for (int box = 0; box < T::kBoxes; ++box) {
        const int column = (step * T::kBoxes + box) * kBoxColumns;
        a.load(shared.stages[at.stage][box].a, column, full);
        b.load(shared.stages[at.stage][box].b, column, full);
      }
    }
  }
}

template <typename Element, typename T, typename Epilogue, typename Shared>
__device__ void consume(Shared& shared, const Job& job, const Seat& seat, int team,
                        const typename Epilogue::Arguments& arguments) {
  const Team crew{thread_index() % kWarpgroup, 1 + team, seat.rank * T::kTeams + team,
                  seat.cluster.size() * T::kTeams};
  const int partner = rank_in_cluster() - seat.rank + crew.thread;
  const auto release = [&](int stage) {
    if (stage >= 0 && crew.thread < seat.cluster.size()) shared.empty[stage].arrive_in(partner);
  };
  Epilogue epilogue(shared.epilogue[team], arguments, crew);
  Cursor<T::kStages> at;
  for (int index = 0;; ++index) {
    const Piece piece = job.schedule.piece(seat.worker, index);
    if (piece.empty()) break;
    const Place place = seat.place(job.schedule.place(piece.tile));
    const Share share = job.schedule.share(seat.worker, piece.tile);
    const int a_row = place.a * T::kA + team * kTeamRows;
    const int b_row = place.b * T::kB;
    await_previous_grid(job.schedule.invites_next);
    epilogue.begin(job, a_row);
    float sums[T::kB / 2] = {};
    pin(sums);
    int previous = -1;
#pragma unroll 1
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
      release(previous);
      previous = at.stage;
    }
    await_wgmmas<0>();
    pin(sums);
    release(previous);
    if (combine<kWarpgroup>(sums, share, job, crew) && a_row < job.a.rows && b_row < job.b.rows) {
      epilogue.finish(sums, job, a_row, b_row);
    }
  }
  epilogue.drain();
}

template <typename Element, typename T, typename Epilogue>
__global__ void __launch_bounds__(T::kThreads, 1)
    hopper_kernel(const __grid_constant__ Feed feed, const __grid_constant__ Job job,
                  const __grid_constant__ typename Epilogue::Arguments arguments) {
  auto& shared = shared_memory<HopperShared<T, Epilogue>>();
  const Seat seat(feed.cluster);
  // The shuffle tells the compiler that a whole warp has one role.
  const int warp = __shfl_sync(~0U, thread_index() / kWarp, 0);
  const int team = warp / 4;
  if (warp == 4 * T::kTeams && elected()) {
    prefetch(job.a.rows < feed.a.rows ? feed.a.last : feed.a.whole);
    prefetch(job.b.rows < feed.b.rows ? feed.b.last : feed.b.whole);
    for (int stage = 0; stage < T::kStages; ++stage) {
      shared.full[stage].init(1);
      shared.empty[stage].init(seat.cluster.size() * T::kTeams);
    }
    publish_barriers();
  }
  __syncthreads();
  if (seat.cluster.size() > 1) meet_cluster();

  // A thread starts with 168 registers, or 128 with three consumers, and the sum must not grow.
  if (team == T::kTeams) {
    if constexpr (T::kLends) shrink_registers<T::kTeams == 2 ? 40 : 32>();
    if (warp == 4 * T::kTeams && elected()) produce<T>(shared, feed, job, seat);
  } else {
    if constexpr (T::kLends) grow_registers<T::kTeams == 2 ? 232 : 160>();
    consume<Element, T, Epilogue>(shared, job, seat, team, arguments);
    // A block must not leave while a partner can still arrive at its barriers.
    if (seat.cluster.size() > 1) meet_cluster();
  }
}

}  // namespace gemmscope::gpu
