// NumPy's .npy files.

#include "io/tensors/npy.hpp"

#include <algorithm>

#include "fuzz/targets/target.hpp"
#include "io/tensors/tensor_file.hpp"

namespace gemmscope::fuzz {
namespace {

/// A mutation seldom keeps a length right, so an input that starts with its dictionary is given a
/// preamble of version 2. That dictionary ends at the first line break.
std::string framed(std::string_view input) {
  if (!input.starts_with('{')) return std::string(input);
  const auto length = static_cast<std::uint32_t>(std::min(input.find('\n'), input.size() - 1) + 1);
  return std::string("\x93NUMPY\2\0", 8).append(bytes_of(std::span(&length, 1))).append(input);
}

void read(std::string_view input) {
  const NpyArray array = read_npy(file_with(framed(input)));
  require(size_of_array(array.shape, 1) == array.values.size(), "the values fill the shape");
  require(array.values.size() <= input.size(), "every value comes from the file");
}

std::vector<std::string> seeds() {
  return {written_by([](const std::filesystem::path& path) { write_npy(path, {{2, 1}, {1, -2}}); }),
          "{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3), }\n0123456789ab",
          "{\"shape\":(2L,1,2,2),\"descr\":\"|u1\",\"fortran_order\":True}\n01234567",
          "{'descr': '<i8', 'fortran_order': False, 'shape': ()}\n01234567",
          "{'descr': 'f4', 'fortran_order': True, 'shape': (0, 7)}\n"};
}

}  // namespace

const Target kNpy{"npy", read, seeds};

}  // namespace gemmscope::fuzz
