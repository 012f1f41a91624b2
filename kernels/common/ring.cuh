#pragma once

// A ring of stages in shared memory that cp.async keeps full, several steps ahead of the math.

#include "kernels/common/job.hpp"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

/// `Tile` gives kA and kB (rows), kChunks (of a row in one step), kStages, kThreads and kSwizzled.
template <typename Tile>
class Ring {
 public:
  struct Stage {
    uint4 a[Tile::kA][Tile::kChunks];
    uint4 b[Tile::kB][Tile::kChunks];
  };
  using Stages = Stage[Tile::kStages];

  /// Starts to load a piece. Every thread of the block makes every call.
  __device__ Ring(Stages& stages, const Job& job, const Piece& piece)
      : stages_(stages),
        pitch_(job.a.chunks),
        chunk_(piece.first * Tile::kChunks + thread_index() % Tile::kChunks),
        end_(piece.last * Tile::kChunks) {
    const Place place = job.schedule.place(piece.tile);
    a_ = source(job.a, place.a * Tile::kA);
    b_ = source(job.b, place.b * Tile::kB);
    __syncthreads();  // The last piece may still be in use.
#pragma unroll
    for (int i = 0; i < Tile::kStages - 1; ++i) refill();
  }

  /// Waits for the next step, and gives up the stage of the one before.
  __device__ const Stage& next() {
    await_copies<Tile::kStages - 2>();
    __syncthreads();
    const Stage& stage = stages_[reading_];
    reading_ = reading_ + 1 == Tile::kStages ? 0 : reading_ + 1;
    return stage;
  }

  /// Loads into the free stage, once for each `next`. In parts, it can be spread among the math.
  __device__ void refill(int part = 0, int parts = 1) {
    if (chunk_ < end_) {
      copy(stages_[writing_].a, a_, part, parts);
      copy(stages_[writing_].b, b_, part, parts);
    }
    if (part + 1 < parts) return;
    commit_copies();
    chunk_ += Tile::kChunks;
    writing_ = writing_ + 1 == Tile::kStages ? 0 : writing_ + 1;
  }

 private:
  static_assert(Tile::kThreads % Tile::kChunks == 0);
  static constexpr int kRowsPerPass = Tile::kThreads / Tile::kChunks;

  /// This thread's first row, and how many rows the matrix has from there on.
  struct Source {
    const uint4* row;
    int rows;
  };

  __device__ static Source source(const Matrix& matrix, int first_row) {
    const int row = first_row + thread_index() / Tile::kChunks;
    return {static_cast<const uint4*>(matrix.data) + static_cast<std::size_t>(row) * matrix.chunks,
            matrix.rows - row};
  }

  // Rows past the edge keep whatever they held: they only feed sums that are never stored.
  template <int kRows>
  __device__ void copy(uint4 (&to)[kRows][Tile::kChunks], const Source& from, int part, int parts) {
    const int chunk = thread_index() % Tile::kChunks;
#pragma unroll
    for (int pass = 0; pass < ceil_div(kRows, kRowsPerPass); ++pass) {
      const int down = pass * kRowsPerPass;
      const int row = down + thread_index() / Tile::kChunks;
      const bool in_tile = down + kRowsPerPass <= kRows || row < kRows;
      if (pass % parts != part || !in_tile || down >= from.rows) continue;
      copy_chunk(&to[row][Tile::kSwizzled ? swizzle(row, chunk) : chunk],
                 from.row + chunk_ + static_cast<std::size_t>(down) * pitch_, chunk_ < pitch_);
    }
  }

  Stages& stages_;
  Source a_{};
  Source b_{};
  int pitch_;
  int chunk_;  // The next that this thread copies from each of its rows.
  int end_;
  int reading_ = 0;
  int writing_ = 0;
};

}  // namespace gemmscope::gpu
