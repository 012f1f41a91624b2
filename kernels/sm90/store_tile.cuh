#pragma once

// The epilogue of a GEMM on Hopper's pipeline. It hands 16-bit rows of Y to TMA, so that a consumer
// is back at the Tensor Cores while they are still being written.

#include "kernels/sm90/launch.cuh"
#include "kernels/sm90/staging.cuh"

namespace gemmscope::gpu {

inline constexpr int kMostNarrowRows = 32;

struct Destination {
  CUtensorMap y;
  bool by_tma = false;  ///< Or else by plain stores, which suit any type, scales, alignment and A.
};

template <typename T>
class StoreTile {
  using Format = T::Format;
  using Stage = Staging<T>;
  static constexpr int kB = T::kB;
  using Sum = Format::Sum;
  static constexpr bool kStages =
      sizeof(typename Format::Narrow) == 2 && std::is_same_v<Sum, float>;

 public:
  using Arguments = Destination;
  using Shared = Stage::Shared;

  __device__ StoreTile(Shared& shared, const Destination& destination, const ConsumerGroup& group)
      : shared_(shared), staging_(shared, group), destination_(destination) {
    if (destination.by_tma && staging_.leads()) prefetch(destination.y);
  }

  __device__ void begin(const GemmParams& params, int a_row) {
    if constexpr (kStages) staging_.begin(params.output, a_row);
  }

  __device__ void finish(const Sum (&sums)[kB / 2], const GemmParams& params, int a_row,
                         int b_row) {
    if constexpr (kStages) {
      if (destination_.by_tma) return store_by_tma(sums, params, a_row, b_row);
    }
    store_plainly(sums, params, a_row, b_row);
  }

  __device__ void drain() const {
    if (staging_.leads()) await_stores<0>();
  }

 private:
  __device__ void store_by_tma(const Sum (&sums)[kB / 2], const GemmParams& params, int a_row,
                               int b_row) {
#pragma unroll
    for (int row = 0; row < kB; row += Stage::kBandRows) {
      if (b_row + row >= params.output.m) break;
      if (staging_.leads()) await_stores<1>();
      staging_.sync();
      const auto& band = staging_.write(sums, row, params.output);
      publish_to_copy_engine();
      staging_.sync();
      if (!staging_.leads()) continue;
#pragma unroll 1
      for (int down = 0; down < Stage::rows_from(row); down += store_rows(kB)) {
        store_box(destination_.y, b_row + row + down, a_row / 2, band[down]);
      }
      commit_stores();
    }
  }

  // A detour through shared memory lets a short loop do the work, along the rows of Y.
  __device__ void store_plainly(const Sum (&sums)[kB / 2], const GemmParams& params, int a_row,
                                int b_row) {
    constexpr int kRows = Stage::kBandRows;
    auto& band = reinterpret_cast<Sum(&)[kRows][kConsumerRows]>(shared_);
    const auto cell = [&](int a, int b) -> Sum& { return band[b][a ^ (b % 8 * 4)]; };
    const int thread = thread_index() % kWarpgroup;
    const Columns<Format, 4> columns(params.output, a_row + thread % 16 * 4);
#pragma unroll
    for (int first = 0; first < kB; first += kRows) {
      if (b_row + first >= params.b.rows) break;
      const int rows = Stage::rows_from(first);
#pragma unroll
      for (int i = 0; i < kRows / 2; ++i) {
        if (i >= rows / 2) break;
        cell(staging_.warp() * 16 + row_of_sum(i), column_of_sum(i)) = sums[first / 2 + i];
      }
      staging_.sync();
      // Only the narrowest tiles ever take X as A.
      if (kB > kMostNarrowRows || params.w_first) {
#pragma unroll 2
        for (int b = thread / 16; b < rows; b += kWarpgroup / 16) {
          Sum run[4];
          memcpy(run, __builtin_assume_aligned(&cell(thread % 16 * 4, b), sizeof run), sizeof run);
          columns.store(b_row + first + b, run);
        }
      } else {
#pragma unroll 2
        for (int i = thread; i < rows * kConsumerRows; i += kWarpgroup) {
          store<Format>(params, a_row + i / rows, b_row + first + i % rows,
                        cell(i / rows, i % rows));
        }
      }
      staging_.sync();
    }
  }

  Shared& shared_;
  Stage staging_;
  const Destination& destination_;
};

/// The tiles of a format that is not tuned to every batch.
template <typename Step>
std::vector<Variant> basic_variants() {
  return hopper_variants<Step, StoreTile, Sides<64, 16>, Sides<64, 32>, Sides<64, 64>,
                         Sides<64, 128>, Sides<128, 64>, Sides<128, 128>, Sides<128, 192>,
                         Sides<128, 256>>();
}

// Each is in a file of its own, so that they compile side by side.
std::vector<Variant> variants_in_8_bits(const Problem& problem);
std::vector<Variant> variants_in_32_bits(const Problem& problem);
std::vector<Variant> packed_variants(const Problem& problem);

}  // namespace gemmscope::gpu
