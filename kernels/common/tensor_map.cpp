#include "kernels/common/tensor_map.hpp"

#include <fmt/format.h>

#include <array>

#include "cuda/runtime.hpp"

namespace gemmscope::gpu {
namespace {

using Encode = decltype(&cuTensorMapEncodeTiled);

/// Found at run time, so that the program starts on a machine with no driver.
Encode find_encoder() {
  void* function = nullptr;
  cuda::check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                               cudaEnableDefault),
              "cudaGetDriverEntryPointByVersion");
  if (function == nullptr) throw DeviceError("the driver has no cuTensorMapEncodeTiled");
  return reinterpret_cast<Encode>(function);
}

}  // namespace

CUtensorMap tensor_map(const ChunkRows& matrix, int box_rows, bool to_tf32) {
  static const Encode kEncode = find_encoder();
  const cuuint64_t pitch = cuuint64_t{kChunkBytes} * matrix.pitch;
  const std::array sizes{cuuint64_t{kChunkBytes} / 4 * matrix.chunks,
                         static_cast<cuuint64_t>(matrix.rows)};
  const std::array<cuuint32_t, 2> box{kBoxWords, static_cast<cuuint32_t>(box_rows)};
  const std::array<cuuint32_t, 2> dense{1, 1};
  const auto type = to_tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  CUtensorMap map{};
  const CUresult status =
      kEncode(&map, type, 2, const_cast<void*>(matrix.data), sizes.data(), &pitch, box.data(),
              dense.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
              CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw DeviceError(fmt::format("cuTensorMapEncodeTiled: error {}", static_cast<int>(status)));
  }
  return map;
}

}  // namespace gemmscope::gpu
