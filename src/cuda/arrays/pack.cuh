#pragma once

// The units that the device's own kernels move and share their work in.

#include <cstddef>

namespace gemmscope::cuda {

inline constexpr int kWarp = 32;

/// Neighbours in memory, aligned so that one instruction loads or stores them all.
template <typename Element, std::size_t kCount>
struct alignas(sizeof(Element) * kCount) Pack {
  Element elements[kCount];  // NOLINT(modernize-avoid-c-arrays): device code.
};

}  // namespace gemmscope::cuda
