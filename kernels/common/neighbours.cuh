#pragma once

// A few neighbours in a row, moved in one access where the matrix's width allows it.

#include <cstdint>

#include "kernels/common/element.cuh"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

template <typename Element, int kCount>
struct alignas(std::min<int>(kCount * sizeof(Element), kChunkBytes)) Neighbours {
  Element values[kCount];
};

/// From an address that is aligned to them all.
template <int kCount, typename Element>
__device__ Neighbours<Element, kCount> load_neighbours(const Element* from) {
  return *reinterpret_cast<const Neighbours<Element, kCount>*>(from);
}

/// `column` is a multiple of `kCount`. What lies past the row's end reads as zero.
template <typename Element, typename Value, int kCount>
__device__ void read_run(Value (&to)[kCount], const Element* matrix, std::int64_t width,
                         std::int64_t row, std::int64_t column) {
  const Element* from = matrix + row * width + column;
  if (width % kCount == 0 && column < width) {
    const auto run = load_neighbours<kCount>(from);
#pragma unroll
    for (int i = 0; i < kCount; ++i) to[i] = run.values[i];
    return;
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) to[i] = column + i < width ? static_cast<Value>(from[i]) : 0;
}

/// Rounds to `Element`. What lies past the row's end is dropped.
template <typename Element, typename Value, int kCount>
__device__ void write_run(const Value (&from)[kCount], Element* matrix, std::int64_t width,
                          std::int64_t row, std::int64_t column) {
  Neighbours<Element, kCount> run;
#pragma unroll
  for (int i = 0; i < kCount; ++i) run.values[i] = from[i];
  Element* to = matrix + row * width + column;
  if (width % kCount == 0 && column < width) {
    *reinterpret_cast<Neighbours<Element, kCount>*>(to) = run;
    return;
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (column + i < width) to[i] = run.values[i];
  }
}

}  // namespace gemmscope::gpu
