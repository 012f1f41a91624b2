#pragma once

// The epilogues that a whole consumer runs together. With W as A, it hands 16-bit rows of Y to TMA,
// and so is back at the Tensor Cores while they are still being written. Anything else takes a
// short loop of plain stores.

#include "kernels/sm90/prefetch_c.cuh"
#include "kernels/sm90/staging.cuh"

namespace gemmscope::gpu {

inline constexpr int kMostNarrowRows = 32;

struct Destination {
  CUtensorMap y;
  StoreRoute route = StoreRoute::plain;
};

/// It has code for only the routes that it is given.
template <typename T, StoreRoute... kCompiled>
class StagedStore {
  using Format = T::Format;
  using Stage = Staging<T>;
  static constexpr int kB = T::kB;
  using Sum = Format::Sum;
  static constexpr bool kHasTma = ((kCompiled == StoreRoute::tma) || ...);
  static constexpr bool kHasPlain = ((kCompiled == StoreRoute::plain) || ...);
  /// Whether C is fetched ahead of its use. The code for that would lengthen a main loop that
  /// expands weights.
  static constexpr bool kLoadsAhead = kHasPlain && !T::Step::kExpands;

 public:
  static constexpr std::array kRoutes{kCompiled...};
  static constexpr StoredBy kStoredBy = StoredBy::group;
  using Arguments = Destination;
  using Shared = Stage::Shared;

  __device__ StagedStore(Shared& shared, const Destination& destination, const ConsumerGroup& group)
      : shared_(shared), staging_(shared, group), destination_(destination) {
    if (by_tma() && staging_.leads()) prefetch(destination.y);
  }

  __device__ void begin(const GemmParams& params, const Work& work) {
    if constexpr (kHasTma) {
      if (by_tma()) staging_.begin(params.output, work.a.first);
    }
    if constexpr (kLoadsAhead) {
      if (params.output.c != nullptr && params.w_first)
        prefetch_c<kB, T::kOwnSlices * kSliceRows>(params.output, work.matrix, work.b, work.a);
    }
  }

  __device__ void finish(Sum (&sums)[kB / 2], const GemmParams& params, const Work& work) {
    if constexpr (kHasTma) {
      if (by_tma()) [[likely]]
        return store_by_tma(sums, params, work);
    }
    if constexpr (kHasPlain) store_plainly(sums, params, work);
  }

  __device__ void end() const {
    if (by_tma() && staging_.leads()) await_stores<0>();
  }

 private:
  [[nodiscard]] __device__ bool by_tma() const {
    return kHasTma && (!kHasPlain || destination_.route == StoreRoute::tma);
  }

  __device__ void store_by_tma(const Sum (&sums)[kB / 2], const GemmParams& params,
                               const Work& work) {
    const int a_row = work.a.first;
    const int b_row = work.b.first;
#pragma unroll
    for (int row = 0; row < kB; row += Stage::kBandRows) {
      if (b_row + row >= work.b.end) break;
      if (staging_.leads()) await_stores<1>();
      staging_.sync();
      const auto& band = staging_.write(sums, row, params.output);
      publish_to_copy_engine();
      staging_.sync();
      if (staging_.leads()) {
#pragma unroll 1
        for (int down = 0; down < Stage::rows_from(row); down += T::kStoreRows) {
          store_box(destination_.y, {a_row / 2, b_row + row + down, 0, work.matrix}, band[down]);
        }
        commit_stores();
      }
      __syncwarp();  // Or the compiler would keep the main loop out of uniform registers.
    }
  }

  // A detour through shared memory lets a short loop do the work, along the rows of Y.
  __device__ void store_plainly(const Sum (&sums)[kB / 2], const GemmParams& params,
                                const Work& work) {
    const int a_row = work.a.first;
    const int b_row = work.b.first;
    constexpr int kRows = Stage::kBandRows;
    auto& band = reinterpret_cast<Sum(&)[kRows][kSliceRows]>(shared_);
    const auto cell = [&](int a, int b) -> Sum& { return band[b][a ^ (b % 8 * 4)]; };
    const auto thread = static_cast<int>(fresh_thread_index() % kWarpgroup);
    const Columns<Format, 4> columns(params.output, a_row + thread % 16 * 4, work.matrix);
    // Sixteen threads take a row.
    constexpr int kApart = kWarpgroup / 16;
    constexpr int kRowsAtOnce = 4;
    const auto read = [&](int b, Sum(&run)[4]) {
      memcpy(run, __builtin_assume_aligned(&cell(thread % 16 * 4, b), sizeof run), sizeof run);
    };
#pragma unroll
    for (int first = 0; first < kB; first += kRows) {
      if (b_row + first >= work.b.end) break;
      const int rows = Stage::rows_from(first);
#pragma unroll
      for (int i = 0; i < kRows / 2; ++i) {
        if (i >= rows / 2) break;
        // Eight rows down, the banks repeat.
        Sum* top =
            &cell(thread / kWarp * 16 + thread % kWarp / 4 + i / 2 % 2 * 8, thread % 4 * 2 + i % 2);
        top[i / 4 * 8 * kSliceRows] = sums[first / 2 + i];
      }
      staging_.sync();
      const int end = min(rows, work.b.end - b_row - first);
      // Only the narrowest tiles ever take X as A.
      if (kLoadsAhead && kB > kMostNarrowRows && columns.adds_whole_runs()) {
#pragma unroll 1
        for (int b = thread / 16; b < end; b += kRowsAtOnce * kApart) {
          columns.template store_with_c<kRowsAtOnce, kApart>(
              b_row + first + b, b_row + first + end,
              [&](int i, Sum(&run)[4]) { read(b + i * kApart, run); });
        }
      } else if (kB > kMostNarrowRows || params.w_first) {
#pragma unroll 1
        for (int b = thread / 16; b < end; b += kApart) {
          Sum run[4];
          read(b, run);
          columns.store(b_row + first + b, run);
        }
      } else {
#pragma unroll 1
        for (int i = thread; i < rows * min(kSliceRows, work.a.end - a_row); i += kWarpgroup) {
          store<Format>(params, a_row + i / rows, b_row + first + i % rows,
                        cell(i / rows, i % rows), work.matrix);
        }
      }
      staging_.sync();
    }
  }

  Shared& shared_;
  Stage staging_;
  const Destination& destination_;
};

template <typename T>
using TmaStore = StagedStore<T, StoreRoute::tma>;
template <typename T>
using PlainStore = StagedStore<T, StoreRoute::plain>;
template <typename T>
using TmaOrPlainStore = StagedStore<T, StoreRoute::tma, StoreRoute::plain>;

}  // namespace gemmscope::gpu
