#pragma once

#include <cublas_v2.h>

#include <cstddef>
#include <memory>

#include "core/device.hpp"
#include "core/problem.hpp"

namespace gemmscope::cuda {

/// What NVIDIA recommends for Hopper. Both libraries get it on every card.
inline constexpr std::size_t kCublasWorkspaceBytes = std::size_t{32} << 20U;

/// Throws Unsupported if cuBLAS declined the problem, and DeviceError on any other failure.
void check(cublasStatus_t status, const char* call);

cudaDataType data_type(Type type);
/// Sums have at least 32 bits in every precision, and only tf32 may drop bits of an FP32 operand.
cublasComputeType_t compute_type(const Problem& problem);

/// Alpha and beta, whose type follows the compute type. The library cannot check that.
struct Scalars {
  cudaDataType type;
  const void* one;
  const void* zero;
};

Scalars scalars_for(const Problem& problem);

/// An operand as it lies in memory, for a library that is column-major.
struct Side {
  cublasOperation_t operation;
  std::int64_t rows;
  std::int64_t columns;
};

/// The library computes Yᵀ = W · Xᵀ, so W comes first.
struct Sides {
  Side w;
  Side x;
};

Sides sides_of(const Problem& problem);

/// cublasGemmEx, or its strided batched form, with a workspace of its own.
class CublasGemm {
 public:
  explicit CublasGemm(Device& device);

  /// Enqueues the bare product: cublasGemmEx has no epilogue.
  void operator()(const Problem& problem, const Operands& operands, Stream stream) const;

 private:
  std::shared_ptr<cublasContext> handle_;
  Buffer workspace_;
};

}  // namespace gemmscope::cuda
