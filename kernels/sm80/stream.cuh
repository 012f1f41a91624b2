#pragma once

// `stream`: a few rows of X against weights that were packed ahead of time. `gemv` is the same
// kernel on weights as they lie.
//
// Such a product is bound by the bytes of W, each of which is used once. So W goes from DRAM
// straight into the registers that mma.sync reads, and X comes through L1. Many small blocks, each
// with one step a warp in flight, keep the DRAM busy from the first microsecond to the
// last.
//
// A block has kStrips strips of W and 8 * kGroups rows of X. Its warps take turns along K, as do
// the blocks of a cluster where there are too few strips to fill the GPU. All sums are then added
// up in a fixed order, so a call always gives the same bits. Beyond 16 rows, reading X again for
// each block starts to cost as much as reading W.

#include <bit>

#include "kernels/common/experts.cuh"
#include "kernels/common/output.cuh"
#include "kernels/common/strip_mma.cuh"
#include "kernels/sm80/stream.hpp"

namespace gemmscope::gpu::streaming {

/// Rows of W that are read where they lie, as if they were plain strips.
template <typename Math>
struct InPlace : PlainStrip<Math> {};

/// Which part of the product a block has.
struct BlockCoord {
  int rank = 0;
  int ranks = 1;
  int expert = 0;
  int strip = 0;  ///< Its first.
  Range rows;     ///< Of X: from its first to the last of the matrix or of the expert.
};

/// A warp's place along one strip. `chunks` are those from a lane's first to the end of the row.
template <typename Format>
class StripCursor {
 public:
  __device__ void open(const StreamParams& params, int expert, int strip, int step) {
    at_ = LaneShare<Format>(
        steps_of<Format>(params.strips, expert * params.strips.count + strip)[step]);
  }
  __device__ void load(HeldStep<Format>& to, int /*chunks*/) const { to.load(at_); }
  __device__ void advance(int steps) { at_.advance(steps); }

 private:
  LaneShare<Format> at_;
};

template <typename Math>
class StripCursor<InPlace<Math>> {
  using Format = InPlace<Math>;

 public:
  __device__ void open(const StreamParams& params, int expert, int strip, int step) {
    const ChunkRows& w = params.w;
    const uint4* top = static_cast<const uint4*>(w.data) + expert * w.stride + step * 8;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = min(strip * kStripRows + Format::row_of(2 * half, lane_index()), w.rows - 1);
      rows_[half] = top + std::int64_t{row} * w.pitch + lane_index() % 4;
    }
  }

  __device__ void load(HeldStep<Format>& to, int chunks) const {
#pragma unroll
    for (int part = 0; part < Format::kParts; ++part) {
      const int chunk = Format::chunk_of(part, 0);
      to.parts[0][part] = chunk < chunks ? load_once(rows_[part / 2] + chunk) : uint4{};
    }
  }

  __device__ void advance(int steps) {
    for (const uint4*& row : rows_) row += steps * 8;
  }

 private:
  const uint4* rows_[2] = {};  ///< A lane's upper and lower one.
};

/// One warp's share of a block's sums.
template <typename Format, int kStrips, int kGroups>
class WarpSums {
  using Held = HeldStep<Format>;
  static constexpr int kXChunks = 2 * Format::kSpans;
  static constexpr int kStepChunks = 4 * kXChunks;  ///< Of a row of X.
  static constexpr bool kBlockScaled = std::is_same_v<typename Format::Math, BlockFp8>;

 public:
  __device__ WarpSums(const StreamParams& params, const BlockCoord& block)
      : params_(params), block_(block) {
#pragma unroll
    for (int s = 0; s < kStrips; ++s) strips_[s] = min(block.strip + s, params.strips.count - 1);
#pragma unroll
    for (int g = 0; g < kGroups; ++g) {
      const int row = min(block.rows.first + g * kGroupRows + lane_index() / 4, block.rows.end - 1);
      x_rows_[g] = rows_below(static_cast<const uint4*>(params.x.data), params.x.pitch, row);
    }
  }

  /// Adds steps `first`, `first + stride` and so on, up to `end`.
  __device__ void add_steps(int first, int end, int stride) {
    Held w[kStrips];
    uint4 x[kGroups][kXChunks];
    StripCursor<Format> cursors[kStrips];
#pragma unroll
    for (int s = 0; s < kStrips; ++s) cursors[s].open(params_, block_.expert, strips_[s], first);
    const int first_chunk = first * kStepChunks + lane_index() % 4;
    int chunks = params_.x.chunks - first_chunk;
    const uint4* x_at[kGroups];
#pragma unroll
    for (int g = 0; g < kGroups; ++g) x_at[g] = x_rows_[g] + first_chunk;

    const auto load_step = [&](int within) {
#pragma unroll
      for (int s = 0; s < kStrips; ++s) cursors[s].load(w[s], within);
#pragma unroll
      for (int g = 0; g < kGroups; ++g) load(x[g], x_at[g], within);
    };
    const auto load_next = [&](int step) {
      // All but a row's last step are whole, and need no tests.
      if (chunks > kStepChunks - 4) [[likely]] {
        load_step(kStepChunks);
      } else {
        load_step(chunks);
      }
      if constexpr (kBlockScaled) load_scales(step);
      for (StripCursor<Format>& cursor : cursors) cursor.advance(stride);
      for (const uint4*& at : x_at) at += stride * kStepChunks;
      chunks -= stride * kStepChunks;
    };
    if (first < end) load_next(first);
    Format formats[kStrips];
#pragma unroll
    for (int s = 0; s < kStrips; ++s) formats[s].open(params_.strips, strips_[s]);

#pragma unroll 1
    for (int step = first; step < end; step += stride) {
#pragma unroll
      for (int s = 0; s < kStrips; ++s) multiply(sums[s], formats[s], w[s], x);
      if (step + stride < end) load_next(step + stride);
    }
  }

  /// Sixteen outliers make one more fragment: each has a column of its own, which is zero in all
  /// rows but its own, and meets the column of X that it belongs to.
  __device__ void add_outliers(int rank, int ranks) {
    constexpr unsigned kBatch = 16;
    unsigned next[kStrips];
    unsigned end[kStrips];
    unsigned most = 0;
#pragma unroll
    for (int s = 0; s < kStrips; ++s) {
      next[s] = __ldg(params_.strips.first_outliers + strips_[s]);
      end[s] = __ldg(params_.strips.first_outliers + strips_[s] + 1);
      most = max(most, end[s] - next[s]);
    }
#pragma unroll 1
    for (unsigned done = rank * kBatch; done < most; done += ranks * kBatch) {
#pragma unroll
      for (int s = 0; s < kStrips; ++s) {
        add_batch(sums[s], next[s] + done + lane_index() % 4 * 4, end[s]);
      }
    }
  }

  Format::Math::Sum sums[kStrips][kGroups][4] = {};

 private:
  /// Past the end of a row, W is zero, so any finite numbers of X would do. Zeros are sure to be.
  __device__ static void load(uint4 (&to)[kXChunks], const uint4* from, int chunks) {
#pragma unroll
    for (int c = 0; c < kXChunks; ++c) to[c] = 4 * c < chunks ? load_cached(from + 4 * c) : uint4{};
  }

  /// A step is one block of columns, and the strips lie in one block of rows.
  __device__ void load_scales(int step) {
    const EpilogueParams& output = params_.output;
    const auto at = [&](std::int64_t row) { return row * params_.strips.steps + step; };
    w_scale_ =
        output.scales
            .w[at(block_.expert * output.w_scale_rows + strips_[0] * kStripRows / kGroupColumns)];
#pragma unroll
    for (int i = 0; i < 2 * kGroups; ++i) {
      const int row = block_.rows.first + i / 2 * kGroupRows + column_of_sum(i % 2);
      x_scales_[i / 2][i % 2] = output.scales.x[at(min(row, block_.rows.end - 1))];
    }
  }

  __device__ void multiply(Format::Math::Sum (&to)[kGroups][4], const Format& format, const Held& w,
                           const uint4 (&x)[kGroups][kXChunks]) const {
    if constexpr (kBlockScaled) {
      float unscaled[kGroups][4] = {};
      multiply_step(unscaled, format, w, x);
#pragma unroll
      for (int i = 0; i < 4 * kGroups; ++i) {
        to[i / 4][i % 4] += unscaled[i / 4][i % 4] * (w_scale_ * x_scales_[i / 4][i % 2]);
      }
    } else {
      multiply_step(to, format, w, x);
    }
  }

  /// This lane takes four outliers from `first` on, as the four columns that it holds.
  __device__ void add_batch(float (&to)[kGroups][4], unsigned first, unsigned end) const {
    unsigned fragment[4] = {};
    unsigned x[kGroups][2] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i >= end) continue;
      const Outlier outlier = params_.strips.outliers[first + i];
      const int shift = i % 2 * 16;
#pragma unroll
      for (int lower = 0; lower < 2; ++lower) {
        if (outlier.row == lane_index() / 4 + 8 * lower)
          fragment[i / 2 * 2 + lower] |= unsigned{outlier.bits} << shift;
      }
#pragma unroll
      for (int g = 0; g < kGroups; ++g) {
        x[g][i / 2] |=
            unsigned{__ldg(reinterpret_cast<const std::uint16_t*>(x_rows_[g]) + outlier.column)}
            << shift;
      }
    }
#pragma unroll
    for (int g = 0; g < kGroups; ++g) mma(Bf16{}, to[g], fragment, x[g][0], x[g][1]);
  }

  const StreamParams& params_;
  const BlockCoord& block_;
  int strips_[kStrips];
  const uint4* x_rows_[kGroups];
  float w_scale_ = 0;
  float x_scales_[kGroups][2] = {};
};

/// Four neighbouring sums along N.
template <typename Sum>
struct alignas(4 * sizeof(Sum)) Run {
  Sum values[4];

  __device__ void add(const Run& other) {
    const Run loaded = other;
#pragma unroll
    for (int i = 0; i < 4; ++i) values[i] += loaded.values[i];
  }
};

/// A block's sums in shared memory.
template <typename Sum, int kStrips, int kGroups>
struct Tile {
  static constexpr int kRuns = kStrips * kStripRows / 4;  ///< In one row of Y.
  static constexpr int kRows = kGroups * kGroupRows;
  static constexpr int kRunBits = std::countr_zero(unsigned{kRows * kRuns});
  /// One more run in each row spreads a warp's stores over the banks.
  using OfWarp = Run<Sum>[kRows][kRuns + 1];

  static constexpr std::size_t bytes(int warps) {
    return sizeof(Tile) + (warps - 1) * sizeof(OfWarp);
  }

  Run<Sum>
      from_blocks[kRows * kRuns];  ///< Each block of a cluster finishes an equal share of runs.
  OfWarp from_warps[1];            ///< As many as there are warps.
};

template <typename Format, typename Sum, int kStrips, int kGroups>
__device__ void add_up_and_store(const Sum (&sums)[kStrips][kGroups][4], const StreamParams& params,
                                 const BlockCoord& block) {
  using Shared = Tile<Sum, kStrips, kGroups>;
  auto& tile = shared_memory<Shared>();
  auto* from_warps = &tile.from_warps[0];
#pragma unroll
  for (int i = 0; i < kStrips * kGroups * 4; ++i) {
    const int s = i / 4 / kGroups;
    const int g = i / 4 % kGroups;
    auto* row = reinterpret_cast<Sum*>(
        from_warps[thread_index() / kWarp][g * kGroupRows + column_of_sum(i % 4)]);
    row[s * kStripRows + row_of_sum(i % 4)] = sums[s][g][i % 4];
  }
  // A thread's runs all lie in the same columns, whose bias loads while it waits for the others.
  const Columns<typename Format::Math, 4> columns(
      params.output, block.strip * kStripRows + thread_index() % Shared::kRuns * 4, block.expert);
  __syncthreads();

  const auto store = [&](int run, const Run<Sum>& sum) {
    const int row = block.rows.first + run / Shared::kRuns;
    if (row < block.rows.end) columns.store(row, sum.values);
  };
  const int threads = (params.warps + Format::kHasOutliers) * kWarp;
  const int share_bits = Shared::kRunBits - params.split_bits;
  const int share = 1 << share_bits;
  if (block.ranks > 1) await_cluster();
  for (int run = thread_index(); run < Shared::kRows * Shared::kRuns; run += threads) {
    Run<Sum> sum{};
#pragma unroll 8
    for (int warp = 0; warp < threads / kWarp; ++warp) {
      sum.add(from_warps[warp][run / Shared::kRuns][run % Shared::kRuns]);
    }
    if (block.ranks == 1) {
      store(run, sum);
    } else {
      *in_block(&tile.from_blocks[block.rank * share + (run & (share - 1))], run >> share_bits) =
          sum;
    }
  }
  if (block.ranks == 1) return;
  arrive_in_cluster</*kReleases=*/true>();
  await_cluster();
  for (int run = thread_index(); run < share; run += threads) {
    Run<Sum> sum{};
    for (int rank = 0; rank < block.ranks; ++rank) sum.add(tile.from_blocks[rank * share + run]);
    store(block.rank * share + run, sum);
  }
}

/// Returns false if the experts' rows leave this block nothing to do.
template <int kStrips, int kGroups>
__device__ bool find_tile(BlockCoord& block, const StreamParams& params) {
  constexpr int kRows = kGroups * kGroupRows;
  const int index = block_index() >> params.split_bits;
  ExpertTile tile{.rows = {0, params.x.rows}, .w = index};
  if (params.experts.ragged == Ragged::m) [[unlikely]] {
    clear_last_rows(params.experts, params.output, static_cast<int>(blockDim.x) / kWarp);
    if (!ExpertSearch().find(tile, index, params.experts, params.x.rows,
                             ceil_div(params.strips.count, kStrips),
                             [](int rows) { return ceil_div(rows, kRows); })) {
      return false;
    }
  } else if (kGroups == kMostGroups) {
    tile.x = index % ceil_div(params.x.rows, kRows);
    tile.w = index / ceil_div(params.x.rows, kRows);
  }
  block = {.rank = block_index() & ((1 << params.split_bits) - 1),
           .ranks = 1 << params.split_bits,
           .expert = tile.expert,
           .strip = tile.w * kStrips,
           .rows = {tile.rows.first + tile.x * kRows, tile.rows.end}};
  return true;
}

template <typename Format, int kStrips, int kGroups>
__global__ void __launch_bounds__((most_warps(kStrips) + Format::kHasOutliers) * kWarp)
    stream_kernel(const __grid_constant__ StreamParams params) {
  BlockCoord block;
  if (!find_tile<kStrips, kGroups>(block, params)) return;
  // No block may write to another before that one has started.
  if (block.ranks > 1) arrive_in_cluster</*kReleases=*/false>();
  const int warp = __shfl_sync(~0U, thread_index() / kWarp, 0);
  WarpSums<Format, kStrips, kGroups> mine(params, block);
  if (warp < params.warps) {
    const int steps = (params.strips.steps + block.ranks - 1) >> params.split_bits;
    mine.add_steps(block.rank * steps + warp, min((block.rank + 1) * steps, params.strips.steps),
                   params.warps);
  } else if constexpr (Format::kHasOutliers) {
    mine.add_outliers(block.rank, block.ranks);
  }
  add_up_and_store<Format>(mine.sums, params, block);
}

template <typename Format, int kStrips, int kGroups>
Form form_of() {
  return {reinterpret_cast<const void*>(stream_kernel<Format, kStrips, kGroups>),
          kStrips,
          kGroups,
          kStepColumns<Format>,
          Format::kHasOutliers,
          Tile<typename Format::Math::Sum, kStrips, kGroups>::bytes};
}

/// Where a warp would read more bytes of X than of W, it shares them between two strips.
template <typename Format>
Form form_in(const Problem& problem) {
  const std::int64_t rows = ceil_div(problem.m, problem.experts);
  if (rows <= kGroupRows) return form_of<Format, 1, 1>();
  if constexpr (!std::is_same_v<Format, InPlace<typename Format::Math>>) {
    if (rows > kMostGemvRows) return form_of<Format, 2, kMostGroups>();
  }
  constexpr bool kPlain = std::is_base_of_v<PlainStrip<typename Format::Math>, Format>;
  return form_of<Format, kPlain ? 1 : 2, 2>();
}

/// For a format whose bits need no expanding.
template <typename Math>
Form plain_form(const Problem& problem, Reads reads) {
  return reads == Reads::rows ? form_in<InPlace<Math>>(problem)
                              : form_in<PlainStrip<Math>>(problem);
}

}  // namespace gemmscope::gpu::streaming
