#pragma once

// Work on whole arrays. Device documents what each function does.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/device.hpp"

namespace gemmscope::cpu {

void copy(void* to, const void* from, std::size_t bytes);
void fill(void* to, std::byte value, std::size_t bytes);
void convert(void* to, Type to_type, const void* from, Type from_type, std::size_t count);
std::uint64_t checksum(const void* data, std::size_t bytes);
std::vector<double> dot_fp64(const RowSample& x, const RowSample& w, std::size_t k);

}  // namespace gemmscope::cpu
