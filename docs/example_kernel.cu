// A plug-in to start from: gemmscope gemm 1024x1024x1024 --plugin docs/example_kernel.cu
//
// Y[m, n] = X[m, k] · W[n, k]ᵀ in fp32, fp16 and bf16. A block stages a tile of each operand in
// shared memory, and each thread adds up one element of Y in FP32.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <string_view>

namespace {

constexpr int kTile = 16;

template <typename T>
__global__ void multiply(const T* x, const T* w, T* y, int64_t m, int64_t n, int64_t k) {
  __shared__ float x_tile[kTile][kTile];
  __shared__ float w_tile[kTile][kTile + 1];  // The padding puts each row in other banks.

  const int64_t tiles_across = (n + kTile - 1) / kTile;
  const int64_t top = blockIdx.x / tiles_across * kTile;
  const int64_t left = blockIdx.x % tiles_across * kTile;
  const unsigned down = threadIdx.y;
  const unsigned across = threadIdx.x;

  float sum = 0;
  for (int64_t first = 0; first < k; first += kTile) {
    const auto load = [&](const T* matrix, int64_t row, int64_t rows) {
      const int64_t column = first + across;
      return row < rows && column < k ? static_cast<float>(matrix[row * k + column]) : 0.0f;
    };
    x_tile[down][across] = load(x, top + down, m);
    w_tile[down][across] = load(w, left + down, n);
    __syncthreads();
    for (int i = 0; i < kTile; ++i) sum += x_tile[down][i] * w_tile[across][i];
    __syncthreads();
  }
  if (top + down < m && left + across < n) {
    y[(top + down) * n + left + across] = static_cast<T>(sum);
  }
}

template <typename T>
int launch(const void* x, const void* w, void* y, int64_t m, int64_t n, int64_t k, void* stream) {
  const int64_t tiles = ((m + kTile - 1) / kTile) * ((n + kTile - 1) / kTile);
  if (tiles > INT32_MAX) return 1;
  multiply<<<static_cast<unsigned>(tiles), dim3(kTile, kTile), 0,
             static_cast<cudaStream_t>(stream)>>>(
      static_cast<const T*>(x), static_cast<const T*>(w), static_cast<T*>(y), m, n, k);
  return cudaGetLastError();
}

}  // namespace

extern "C" int gemmscope_gemm_v1(const void* x, const void* w, void* y, int64_t m, int64_t n,
                                 int64_t k, const char* precision, void* stream) {
  const std::string_view name = precision;
  if (name == "fp32") return launch<float>(x, w, y, m, n, k, stream);
  if (name == "fp16") return launch<__half>(x, w, y, m, n, k, stream);
  if (name == "bf16") return launch<__nv_bfloat16>(x, w, y, m, n, k, stream);
  return 1;
}
