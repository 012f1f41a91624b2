#pragma once

// A ring of stages in shared memory that cp.async keeps full, several steps ahead of the math.

#include "kernels/common/params.hpp"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

/// Whether a step's loads may reach past the piece or an operand, and so must each be tested.
enum class Bounds : std::uint8_t { tested, inside };

/// `Tile` gives kA and kB (rows), kChunks (of a row in one step), kStages, kThreads and kSwizzled.
/// If kA is 0, the kernel fetches A itself.
template <typename Tile>
class Ring {
  static_assert(Tile::kThreads % Tile::kChunks == 0);
  static constexpr int kRowsPerPass = Tile::kThreads / Tile::kChunks;
  static constexpr int kPassesOfA = ceil_div(Tile::kA, kRowsPerPass);

 public:
  /// The copies that each thread makes for a stage.
  static constexpr int kPasses = kPassesOfA + ceil_div(Tile::kB, kRowsPerPass);

  struct Stage {
    uint4 a[std::max(Tile::kA, 1)][Tile::kChunks];
    uint4 b[Tile::kB][Tile::kChunks];
  };
  using Stages = Stage[Tile::kStages];

  /// Where a row keeps a chunk. If it is swizzled, eight rows put that chunk in different banks.
  __device__ static int place_of(int row, int chunk) {
    if (!Tile::kSwizzled) return chunk;
    return swizzle(Tile::kChunks == 4 ? row / 2 % 4 : row, chunk);
  }

  /// Starts to load a piece. Every thread of the block makes every call.
  /// It uses only the first `count` stages.
  __device__ Ring(Stages& stages, const GemmParams& params, const Piece& piece, const Place& place,
                  int count = Tile::kStages)
      : stages_(stages),
        count_(count),
        a_(source_of(params.a, place.matrix, place.a, Tile::kA, piece.first)),
        b_(source_of(params.b, place.matrix, place.b, Tile::kB, piece.first)),
        steps_(piece.last - piece.first),
        chunks_(params.b.chunks - piece.first * Tile::kChunks - chunk()),
        mine_((row() * Tile::kChunks + place_of(row(), chunk())) * kChunkBytes) {
    __syncthreads();  // The last piece may still be in use.
    await_previous_grid(params.schedule.invites_next);
#pragma unroll
    for (int i = 0; i < Tile::kStages - 1; ++i) {
      if (i < count - 1) refill();
    }
  }

  /// Waits for the next step, and gives up the stage of the one before.
  __device__ const Stage& next() {
    await_oldest<Tile::kStages>();
    __syncthreads();
    const Stage& stage = stages_[reading_];
    reading_ = reading_ + 1 == count_ ? 0 : reading_ + 1;
    return stage;
  }

  /// Before this step of the piece, the refill during a step is `inside`.
  __device__ static int end_of_inside(const GemmParams& params, const Piece& piece,
                                      const Place& place) {
    const bool whole = place.a < params.a.rows / Tile::kA && place.b < params.b.rows / Tile::kB;
    return whole ? min(piece.last, params.b.chunks / Tile::kChunks) - (Tile::kStages - 1) : 0;
  }

  /// Loads into the free stage, once for each `next`. In parts, it can be spread among the math.
  template <Bounds kBounds = Bounds::tested>
  __device__ void refill(int part = 0, int parts = 1) {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if (pass * parts / kPasses != part) continue;
      if (pass < kPassesOfA) {
        copy<kBounds>(stages_[writing_].a, a_, pass);
      } else {
        copy<kBounds>(stages_[writing_].b, b_, pass - kPassesOfA);
      }
    }
    if (part + 1 < parts) return;
    commit_copies();
    a_.first += Tile::kChunks;
    b_.first += Tile::kChunks;
    chunks_ -= Tile::kChunks;
    --steps_;
    writing_ = writing_ + 1 == count_ ? 0 : writing_ + 1;
  }

 private:
  /// One operand's next chunks, as one thread loads them.
  struct Source {
    const uint4* first;
    int pitch;
    int rows;  ///< From the thread's first to the end of the tile or of the matrix.
  };

  __device__ static Source source_of(const ChunkRows& matrix, int index, int tile, int tile_rows,
                                     int first_step) {
    const int top = tile * tile_rows;
    return {static_cast<const uint4*>(matrix.data) + index * matrix.stride +
                std::int64_t{top + row()} * matrix.pitch + first_step * Tile::kChunks + chunk(),
            matrix.pitch, min(matrix.rows - top, tile_rows) - row()};
  }

  /// Of a thread's first load in a stage.
  __device__ static int row() { return static_cast<int>(threadIdx.x / Tile::kChunks); }
  __device__ static int chunk() { return static_cast<int>(threadIdx.x % Tile::kChunks); }

  template <int kCount>
  __device__ void await_oldest() const {
    if constexpr (kCount > 2) {
      if (count_ < kCount) return await_oldest<kCount - 1>();
    }
    await_copies<kCount - 2>();
  }

  // Rows past the edge only feed sums that are never stored.
  template <Bounds kBounds, int kRows>
  __device__ void copy(uint4 (&to)[kRows][Tile::kChunks], const Source& from, int pass) {
    constexpr bool kInside = kBounds == Bounds::inside;
    const int down = pass * kRowsPerPass;
    const int twist = place_of(down, 0) * kChunkBytes;
    const bool has_row = (kInside && down + kRowsPerPass <= kRows) || down < from.rows;
    copy_chunk(shared_address(to) + down * sizeof to[0] + (mine_ ^ twist),
               down == 0 ? from.first : rows_below(from.first, from.pitch, down),
               !kInside && chunks_ <= 0, has_row && (kInside || steps_ > 0));
  }

  Stages& stages_;
  int count_;
  Source a_;
  Source b_;
  int steps_;   // Still to load.
  int chunks_;  // From this thread's next one to the end of the row.
  int mine_;    // The byte in a tile where this thread's first chunk goes.
  int reading_ = 0;
  int writing_ = 0;
};

}  // namespace gemmscope::gpu
