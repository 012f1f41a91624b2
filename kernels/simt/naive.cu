// Step 1: coalescing. Both operands run along K in memory, so a warp computes one element of Y and
// its lanes read neighbouring words of K. Nothing is reused: every FMA costs two loads, and the
// caches' bandwidth is the limit.

#include "kernels/common/ptx.cuh"
#include "kernels/simt/lesson.cuh"

namespace gemmscope::gpu {
namespace {

constexpr int kWarps = 8;

template <typename Element>
__global__ void naive_kernel(const Element* x, const Element* w, int k, EpilogueParams output) {
  const int m = block_index() % output.m;
  const int n = block_index() / output.m * kWarps + thread_index() / kWarp;
  if (n >= output.n) return;
  const Element* x_row = x + static_cast<std::size_t>(m) * k;
  const Element* w_row = w + static_cast<std::size_t>(n) * k;

  Dot<Element> dot;
  const int words = words_in<Element>(k);
  for (int first = 0; first < words; first += kWarp * kLongestFp16Sum) {
    const int last = min(first + kWarp * kLongestFp16Sum, words);
#pragma unroll 8
    for (int word = first + lane_index(); word < last; word += kWarp) {
      dot.add(Dot<Element>::load(x_row, word, k), Dot<Element>::load(w_row, word, k));
    }
    dot.fold();
  }

  float sum = dot.total();
  for (int gap = kWarp / 2; gap > 0; gap /= 2) sum += __shfl_down_sync(~0U, sum, gap);
  if (lane_index() == 0) store<Plain<Element>>(output, m, n, sum);
}

std::vector<Config> configs(const Problem& problem, Device& /*device*/) {
  const dim3 block(kWarps * kWarp);
  return {problem.x.type == Type::f16
              ? lesson_config<__half>(problem, naive_kernel<__half>, block, 1, kWarps)
              : lesson_config<float>(problem, naive_kernel<float>, block, 1, kWarps)};
}

Kernel describe() {
  return {.name = "naive",
          .summary = "CUDA cores: a warp for each output, with coalesced loads",
          .role = Role::lesson,
          .rank = 10,
          .precisions = {"fp32", "fp16"},
          .supports = plain_on_any_gpu,
          .configs = configs};
}

const Registration kRegistration(describe);

}  // namespace
}  // namespace gemmscope::gpu
