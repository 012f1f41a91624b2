// Multiplies two matrices with gemmscope's kernels, and checks every element.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <exception>
#include <gemmscope/gemm.hpp>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

constexpr std::size_t kM = 200;
constexpr std::size_t kN = 328;
constexpr std::size_t kK = 1000;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

std::shared_ptr<void> upload(const std::vector<float>& values) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(float)));
  std::shared_ptr<void> owner(memory, cudaFree);
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyDefault));
  return owner;
}

/// Small whole numbers, whose products and sums are exact.
std::vector<float> matrix(std::size_t count, std::size_t period) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<float>(i % period) - 3;
  return values;
}

bool is_right(const char* precision) {
  const gemmscope::GemmPlan plan(kM, kN, kK, precision);
  const std::vector<float> x = matrix(kM * kK, 7);
  const std::vector<float> w = matrix(kN * kK, 11);
  std::vector<float> y(kM * kN);
  const auto device_x = upload(x);
  const auto device_w = upload(w);
  const auto device_y = upload(y);
  plan.run(device_x.get(), device_w.get(), device_y.get());
  check(cudaMemcpy(y.data(), device_y.get(), y.size() * sizeof(float), cudaMemcpyDefault));

  std::size_t wrong = 0;
  for (std::size_t at = 0; at < y.size(); ++at) {
    float sum = 0;
    for (std::size_t p = 0; p < kK; ++p) sum += x[at / kN * kK + p] * w[at % kN * kK + p];
    wrong += y[at] == sum ? 0 : 1;
  }
  std::cout << precision << ", " << plan.label() << ": " << wrong << " wrong elements\n";
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return is_right(argc > 1 ? argv[1] : "fp32-split") ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
