// A plug-in for the CPU:
//   gemmscope gemm 256x256x256 --device cpu --plugin example_cpu_kernel.cpp

#include <cstdint>
#include <numeric>
#include <string_view>

extern "C" int gemmscope_gemm_v1(const void* x, const void* w, void* y, std::int64_t m,
                                 std::int64_t n, std::int64_t k, const char* precision,
                                 void* /*stream*/) {
  if (std::string_view(precision) != "fp32") return 1;
  for (std::int64_t i = 0; i < m; ++i) {
    const float* row = static_cast<const float*>(x) + i * k;
    for (std::int64_t j = 0; j < n; ++j) {
      const float* weights = static_cast<const float*>(w) + j * k;
      static_cast<float*>(y)[i * n + j] = std::transform_reduce(row, row + k, weights, 0.0F);
    }
  }
  return 0;
}
