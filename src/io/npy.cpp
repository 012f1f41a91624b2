#include "io/npy.hpp"

#include <fmt/format.h>

#include <bit>
#include <stdexcept>
#include <string>

#include "core/os.hpp"

namespace gemmscope {

void write_npy(const std::filesystem::path& path, std::span<const float> values, std::size_t rows,
               std::size_t columns) {
  static_assert(std::endian::native == std::endian::little, "the header says '<f4'");
  if (values.size() != rows * columns) {
    throw std::invalid_argument("write_npy: the values do not fill the shape");
  }
  // Format 1.0: the magic string, the version and a 16-bit length, then a Python dictionary that
  // is padded so that the data starts at a multiple of 64 bytes.
  constexpr std::size_t kPreamble = 10;
  constexpr std::size_t kAlignment = 64;
  std::string header =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  header.append(kAlignment - 1 - ((kPreamble + header.size()) % kAlignment), ' ');
  header += '\n';

  std::string file = "\x93NUMPY";
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  file += header;
  file.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  os::replace_file(path, file);
}

}  // namespace gemmscope
