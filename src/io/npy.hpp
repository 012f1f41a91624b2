#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace gemmscope {

/// Replaces `path` with a NumPy float32 array of shape [rows, columns]; `values` is row-major.
/// Throws InputError if it cannot be written.
void write_npy(const std::filesystem::path& path, std::span<const float> values, std::size_t rows,
               std::size_t columns);

}  // namespace gemmscope
