#pragma once

// NumPy's .npy files.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

namespace gemmscope {

struct NpyArray {
  std::vector<std::int64_t> shape;  ///< Empty for a single number.
  std::vector<double> values;       ///< In C order.
};

/// Reads floats or integers, in any version, order and endianness. NaN and infinity are left for
/// the caller to judge. Throws InputError that names the file and the fault.
NpyArray read_npy(const std::filesystem::path& path);

/// Replaces `path` with a float64 array in one step, or leaves it alone and throws InputError.
void write_npy(const std::filesystem::path& path, const NpyArray& array);

/// The same for a float32 array of shape [rows, columns]; `values` is row-major.
void write_npy(const std::filesystem::path& path, std::span<const float> values, std::size_t rows,
               std::size_t columns);

}  // namespace gemmscope
