#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "io/tensors/tensor_file.hpp"

namespace gemmscope {

struct NpyHeader {
  std::string descr;  ///< The type, such as "<f8".
  bool fortran_order = false;
  std::vector<std::int64_t> shape;
  std::size_t data_start = 0;
};

/// Of versions 1 to 3. Throws InputError.
NpyHeader read_npy_header(TensorFile& file);

}  // namespace gemmscope
