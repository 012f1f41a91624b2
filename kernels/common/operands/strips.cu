// Packs W into strips, and expands strips into plain rows again.

#include <climits>
#include <memory>
#include <vector>

#include "cuda/runtime.hpp"
#include "kernels/common/launch.hpp"
#include "kernels/common/operands/strips.cuh"

namespace gemmscope::gpu {
namespace {

/// The part of W that one step is made from.
struct StepSource {
  Operands from;
  std::int64_t n;
  std::int64_t k;
  std::int64_t row = 0;
  std::int64_t column = 0;

  /// One of the two weights in a word of this lane's. Zero past the edges.
  template <typename Stored>
  [[nodiscard]] __device__ Stored at(int fragment, int word, int second) const {
    const StepPlace place = place_of(lane_index(), fragment, word);
    const std::int64_t i = row + place.row;
    const std::int64_t j = column + place.column + second;
    return i < n && j < k ? static_cast<const Stored*>(from.w)[i * k + j] : Stored{};
  }
};

template <typename Math>
__device__ uint4 chunk_of(PlainStrip<Math> /*format*/, const StepSource& source, int chunk) {
  const auto word = [&](int i) -> unsigned {
    return source.at<std::uint16_t>(chunk, i, 0) | unsigned{source.at<std::uint16_t>(chunk, i, 1)}
                                                       << 16U;
  };
  return {word(0), word(1), word(2), word(3)};
}

template <int kBits, bool kGrouped>
__device__ uint4 chunk_of(IntegerStrip<kBits, kGrouped> /*format*/, const StepSource& source,
                          int chunk) {
  constexpr int kPairs = 16 / kBits;  // In one word, with the first of each in the low half.
  const auto word = [&](int i) {
    unsigned bits = 0;
    for (int place = 0; place < 2 * kPairs; ++place) {
      const int pair = (chunk * 4 + i) * kPairs + place % kPairs;
      const auto weight = source.at<std::int8_t>(pair / 4, pair % 4, place / kPairs);
      bits |= static_cast<unsigned>(weight + (1 << (kBits - 1))) << (place * kBits);
    }
    return bits;
  };
  return {word(0), word(1), word(2), word(3)};
}

/// A block makes one step, and each of its warps one chunk.
template <typename Format>
__global__ void pack_steps_kernel(Step<Format>* steps, StepSource source, int per_strip) {
  source.row = std::int64_t{block_index() / per_strip} * kStripRows;
  source.column = std::int64_t{block_index() % per_strip} * Format::kColumns;
  Step<Format>& step = steps[blockIdx.x];
  const int chunk = thread_index() / kWarp;
  step.chunks[chunk][lane_index()] = chunk_of(Format{}, source, chunk);
  if constexpr (Format::kGrouped) {
    const auto scale = [&](std::int64_t row) {
      return row < source.n ? source.from.scales.w[row * per_strip + block_index() % per_strip]
                            : 0.0F;
    };
    const std::int64_t row = source.row + thread_index();
    if (thread_index() < 8) step.scales[threadIdx.x] = {scale(row), scale(row + 8)};
  }
}

/// Strips and the memory that they lie in.
class OwnedStrips {
 public:
  OwnedStrips(const Problem& problem, int step_columns, Device& device)
      : strips{.count = static_cast<int>(ceil_div<std::int64_t>(problem.n, kStripRows)),
               .steps = static_cast<int>(ceil_div<std::int64_t>(problem.k, step_columns))},
        device_(&device) {
    if (std::int64_t{strips.count} * strips.steps > INT_MAX)
      throw Unsupported("W is too large to pack");
  }

  template <typename Element>
  Element* allocate(std::size_t count) {
    bytes_ += count * sizeof(Element);
    const Buffer& memory =
        buffers_.emplace_back(device_->allocate(std::max<std::size_t>(count, 1) * sizeof(Element)));
    return reinterpret_cast<Element*>(memory.get());
  }

  template <typename Element>
  const Element* upload(const std::vector<Element>& values) {
    auto* copy = allocate<Element>(values.size());
    if (!values.empty()) device_->upload(copy, values.data(), std::span(values).size_bytes());
    return copy;
  }

  PackedWeights release() && {
    const auto owner = std::make_shared<OwnedStrips>(std::move(*this));
    return {std::shared_ptr<const Strips>(owner, &owner->strips), owner->bytes_};
  }

  Strips strips;

 private:
  Device* device_;
  std::vector<Buffer> buffers_;
  std::size_t bytes_ = 0;
};

template <typename Format>
PackedWeights pack_on_device(const Problem& problem, const Operands& from, Device& device) {
  OwnedStrips packed(problem, Format::kColumns, device);
  const int steps = packed.strips.count * packed.strips.steps;
  auto* data = packed.allocate<Step<Format>>(steps);
  packed.strips.data = data;
  pack_steps_kernel<Format><<<steps, Format::kChunks * kWarp, 0, cuda::native(device.stream())>>>(
      data, {from, problem.n, problem.k}, packed.strips.steps);
  cuda::check(cudaGetLastError(), "the packing kernel");
  return std::move(packed).release();
}

template <>
PackedWeights pack_on_device<LosslessStrip>(const Problem& problem, const Operands& from,
                                            Device& device) {
  OwnedStrips packed(problem, kLosslessColumns, device);
  std::vector<std::uint16_t> w(problem.n * problem.k);
  device.download(w.data(), from.w, std::span(w).size_bytes());
  const std::optional<LosslessWeights> compressed = compress(w, problem.k);
  if (!compressed) return pack_on_device<PlainStrip<Bf16>>(problem, from, device);
  packed.strips.data = packed.upload(compressed->steps);
  packed.strips.bases = packed.upload(compressed->bases);
  packed.strips.first_outliers = packed.upload(compressed->first_outliers);
  packed.strips.outliers = packed.upload(compressed->outliers);
  return std::move(packed).release();
}

constexpr int kExpandWarps = 16;

/// A block expands one strip, into rows of `chunks` chunks.
template <typename Format>
__global__ void expand_strips_kernel(Strips w, uint4* rows, int chunks) {
  uint4* first_row = rows + std::size_t{kStripRows} * block_index() * chunks;
  Format format;
  format.open(w, block_index());
  for (int index = thread_index() / kWarp; index < w.steps; index += kExpandWarps) {
    const Step<Format>& step = steps_of<Format>(w, block_index())[index];
    uint4 held[Format::kChunks];
#pragma unroll
    for (int i = 0; i < Format::kChunks; ++i) held[i] = step.chunks[i][lane_index()];
#pragma unroll
    for (int fragment = 0; fragment < 4; fragment += 2) {
      unsigned left[4];
      unsigned right[4];
      format.expand(left, held, fragment);
      format.expand(right, held, fragment + 1);
#pragma unroll
      for (int word = 0; word < 2; ++word) {
        const StepPlace place = place_of(lane_index(), fragment, word);
        const int chunk = (index * Format::kColumns + place.column) / kPerChunk<__nv_bfloat16>;
        if (chunk >= chunks) continue;
        first_row[static_cast<std::size_t>(place.row) * chunks + chunk] = {
            left[word], left[word + 2], right[word], right[word + 2]};
      }
    }
  }
  if constexpr (Format::kHasOutliers) {
    __syncthreads();
    const unsigned end = w.first_outliers[blockIdx.x + 1];
    for (unsigned i = w.first_outliers[blockIdx.x] + threadIdx.x; i < end; i += blockDim.x) {
      const Outlier outlier = w.outliers[i];
      uint4* row = first_row + std::size_t{outlier.row} * chunks;
      reinterpret_cast<std::uint16_t*>(row)[outlier.column] = outlier.bits;
    }
  }
}

}  // namespace

PackedWeights pack_strips(const Problem& problem, const Operands& from, Device& device) {
  return with_strip_format(problem, problem.precision->lossless, [&]<typename Format>(Format) {
    return pack_on_device<Format>(problem, from, device);
  });
}

Preparer prepare_expanded(const Problem& problem, Device& device) {
  const auto row_bytes = problem.k * static_cast<std::int64_t>(size_of(problem.w.type));
  const auto chunks = static_cast<int>(ceil_div<std::int64_t>(row_bytes, kChunkBytes));
  const auto rows = ceil_div<std::int64_t>(problem.n, kStripRows) * kStripRows;
  return [n = static_cast<int>(problem.n), chunks, x = whole_chunks(problem.m, row_bytes, device),
          plain = device.allocate(rows * chunks * kChunkBytes)](const Operands& operands,
                                                                Stream stream) {
    const Strips& w = strips_in(operands);
    const auto kernel = w.bases != nullptr ? expand_strips_kernel<LosslessStrip>
                                           : expand_strips_kernel<PlainStrip<Bf16>>;
    enqueue(
        {reinterpret_cast<const void*>(kernel), kExpandWarps * kWarp, 0, /*starts_early=*/false},
        w.count, stream, w, plain.get(), chunks);
    return KernelOperands{x(operands.x, stream), {plain.get(), n, chunks}};
  };
}

}  // namespace gemmscope::gpu
