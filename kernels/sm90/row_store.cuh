#pragma once

// The epilogue for 16-bit outputs when A is X. A warp then holds 16 whole rows of its tile, so it
// finishes them by itself, with no barrier: in registers, and then 64 columns at a time through 2
// KB of shared memory. It takes any pitch, and rows that end with their expert.

#include "kernels/common/output.cuh"
#include "kernels/common/warp_mma.cuh"
#include "kernels/sm90/pipeline.cuh"
#include "kernels/sm90/prefetch_c.cuh"

namespace gemmscope::gpu {

template <typename T>
class RowStore {
  using Narrow = T::Format::Narrow;
  static constexpr int kB = T::kB;
  static constexpr int kBandColumns = kBoxChunks * kPerChunk<Narrow>;
  using Band = uint4[16][kBoxChunks];

 public:
  static constexpr std::array kRoutes{StoreRoute::rows};
  static constexpr StoredBy kStoredBy = StoredBy::warp;
  using Arguments = std::byte;  ///< It needs none.
  using Shared = Band[4];

  __device__ RowStore(Shared& shared, const Arguments& /*arguments*/,
                      const ConsumerGroup& /*group*/)
      : shared_(shared) {}

  /// Fetches the tile's bias well before it is needed, one column of every 32 to a lane.
  __device__ void begin(const GemmParams& params, const Work& work) {
    const EpilogueParams& output = params.output;
    if (adds_c(output)) [[unlikely]]
      prefetch_c<T::kOwnSlices * kSliceRows, kB>(output, work.matrix, work.a, work.b);
    if (output.bias == nullptr) return;
#pragma unroll
    for (int i = 0; i < ceil_div(kB, kWarp); ++i) {
      const int column = i * kWarp + fresh_lane();
      const int upper = column < kB / 2 ? 0 : output.n / 2 - kB / 2;
      bias_[i] = bias_of(output, column + (output.gated ? work.b.first / 2 + upper : work.b.first));
    }
  }

  __device__ void finish(float (&sums)[kB / 2], const GemmParams& params, const Work& work) {
    const EpilogueParams& output = params.output;
    lane_ = fresh_lane();
    if (output.bias != nullptr) add_bias(sums);
    // The usual case has code of its own, which then has no jumps over the others'.
    if (output.activation == Activation::none && !output.gated && !adds_c(output) &&
        in_chunks(output)) [[likely]] {
      store</*kUsual=*/true>(sums, output, work);
    } else {
      activate_all(sums, output);
      store</*kUsual=*/false>(sums, output, work);
    }
  }

  __device__ void end() const {}

 private:
  __device__ static int fresh_lane() { return static_cast<int>(fresh_thread_index() % kWarp); }
  [[nodiscard]] __device__ Band& band() const { return shared_[warp_]; }

  /// C's rows must be whole chunks.
  __device__ static bool adds_c(const EpilogueParams& output) {
    return T::Step::kRowsAddC && output.c != nullptr;
  }

  /// Whether every row of Y is whole, aligned chunks.
  __device__ static bool in_chunks(const EpilogueParams& output) {
    return output.alignment == kPerChunk<Narrow> &&
           (output.gated ? output.n / 2 : output.n) % kPerChunk<Narrow> == 0;
  }

  template <bool kUsual>
  __device__ void store(const float (&sums)[kB / 2], const EpilogueParams& output,
                        const Work& work) {
    const int halving = !kUsual && output.gated ? 1 : 0;
    const int top = work.a.first + 16 * warp_;
    const int rows = work.a.end - top;
    const int columns = min(work.b.end - work.b.first, kB) >> halving;
    const std::int64_t offset = output.offset_of(work.matrix, top, work.b.first >> halving);
    Narrow* corner = static_cast<Narrow*>(output.y) + offset;
#pragma unroll
    for (int left = 0; left < kB; left += kBandColumns) {
      if (!kUsual && left >= columns) break;
      if (!kUsual && adds_c(output)) {
        load_band(static_cast<const Narrow*>(output.c) + offset + left, output.pitch, rows,
                  columns - left);
        write_band</*kAdds=*/true>(sums, left);
      } else {
        write_band</*kAdds=*/false>(sums, left);
      }
      __syncwarp();
      if (kUsual || in_chunks(output)) {
        store_chunks(corner + left, output.pitch, rows, columns - left);
      } else {
        store_elements(corner + left, output.pitch, rows, columns - left);
      }
      __syncwarp();
    }
  }

  __device__ void add_bias(float (&sums)[kB / 2]) {
    auto* all = reinterpret_cast<float*>(band());
#pragma unroll
    for (int i = 0; i < ceil_div(kB, kWarp); ++i) all[i * kWarp + lane_] = bias_[i];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kB / 2; i += 4) {
      const float2 pair = reinterpret_cast<const float2*>(all)[i + lane_ % 4];
      sums[i] += pair.x;
      sums[i + 1] += pair.y;
      sums[i + 2] += pair.x;
      sums[i + 3] += pair.y;
    }
    __syncwarp();
  }

  /// Under a gate, the first half of the sums become Y.
  __device__ static void activate_all(float (&sums)[kB / 2], const EpilogueParams& output) {
    constexpr int kHalf = kB / 4;
    with_activation(output.activation, [&](const auto& function) {
#pragma unroll
      for (int i = 0; i < kHalf; ++i) sums[i] = function(sums[i]);
      if (output.gated) return;
#pragma unroll
      for (int i = kHalf; i < 2 * kHalf; ++i) sums[i] = function(sums[i]);
    });
    if (!output.gated) return;
#pragma unroll
    for (int i = 0; i < kHalf; ++i) sums[i] *= sums[kHalf + i];
  }

  /// C comes the way that Y leaves, through the band.
  __device__ void load_band(const Narrow* corner, int pitch, int rows, int columns) const {
    const int chunk = lane_ % kBoxChunks;
    const uint4* from = reinterpret_cast<const uint4*>(corner) + chunk;
#pragma unroll 1
    for (int row = lane_ / kBoxChunks; row < 16; row += 4) {
      copy_chunk(shared_address(&band()[row][swizzle(row, chunk)]),
                 rows_below(from, pitch / kPerChunk<Narrow>, row), /*zeros=*/false,
                 row < rows && chunk * kPerChunk<Narrow> < columns);
    }
    commit_copies();
    await_copies<0>();
    __syncwarp();
  }

  /// If `kAdds`, the sums are added to what the band holds, before they are rounded.
  template <bool kAdds>
  __device__ void write_band(const float (&sums)[kB / 2], int left) {
    const int row = lane_ % 16;
#pragma unroll
    for (int chunk = 0; chunk < kBoxChunks; chunk += 2) {
      const int first = left / 2 + 4 * chunk;
      if (first >= kB / 2) break;
      uint4* place = &band()[row][swizzle(row, chunk + lane_ / 16)];
      unsigned blocks[4];
      Narrow held[8];
      if constexpr (kAdds) {
        load_blocks(blocks, place);
        memcpy(held, blocks, sizeof held);
      }
      const auto value = [&](int i) {
        return kAdds ? sums[first + i] + static_cast<float>(held[i]) : sums[first + i];
      };
#pragma unroll
      for (int i = 0; i < 4; ++i) blocks[i] = pack<Narrow>(value(2 * i), value(2 * i + 1));
      store_blocks(place, blocks);
    }
  }

  __device__ void store_chunks(Narrow* corner, std::int64_t pitch, int rows, int columns) const {
    const int chunk = lane_ % kBoxChunks;
    const int row = lane_ / kBoxChunks;
    uint4 chunks[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) chunks[i] = band()[row + 4 * i][swizzle(row + 4 * i, chunk)];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      store_chunk(reinterpret_cast<uint4*>(corner + row * pitch) + chunk + i * (pitch / 2),
                  chunks[i], row + 4 * i < rows && chunk * kPerChunk<Narrow> < columns);
    }
  }

  __device__ void store_elements(Narrow* corner, std::int64_t pitch, int rows, int columns) const {
#pragma unroll 2
    for (int row = 0; row < min(rows, 16); ++row, corner += pitch) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int column = half * kWarp + lane_;
        const uint4& chunk = band()[row][swizzle(row, column / kPerChunk<Narrow>)];
        const Narrow value = reinterpret_cast<const Narrow*>(&chunk)[column % kPerChunk<Narrow>];
        if (column < columns) corner[column] = value;
      }
    }
  }

  Shared& shared_;
  int warp_ = uniform_warp() % 4;
  int lane_ = 0;
  float bias_[ceil_div(kB, kWarp)] = {};
};

}  // namespace gemmscope::gpu
