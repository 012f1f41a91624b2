// Step 2: shared memory. A block copies 32 rows of each operand, 32 words at a time, and every word
// then serves 32 threads. Global traffic falls 32-fold, but each FMA still costs two loads from
// shared memory, whose bandwidth is the new limit.

#include "kernels/common/ptx.cuh"
#include "kernels/simt/lesson.cuh"

namespace gemmscope::gpu {
namespace {

constexpr int kSide = 32;

template <typename Element>
__global__ void __launch_bounds__(kSide* kSide)
    tiled_kernel(const Element* x, const Element* w, int k, EpilogueParams output) {
  using Word = Dot<Element>::Word;
  __shared__ __align__(16) Word x_tile[kSide][kSide];
  // Each lane reads a row of this one, which the compiler does four words at a time. Four more
  // words to a row put neighbouring lanes in different banks.
  __shared__ __align__(16) Word w_tile[kSide][kSide + 4];

  const int row = thread_index() / kSide;
  const int column = thread_index() % kSide;
  const int tiles_down = ceil_div(output.m, kSide);
  const int m = block_index() % tiles_down * kSide;
  const int n = block_index() / tiles_down * kSide;
  // A row past the edge repeats the last one, and its sums are never stored.
  const Element* x_row = x + static_cast<std::size_t>(min(m + row, output.m - 1)) * k;
  const Element* w_row = w + static_cast<std::size_t>(min(n + row, output.n - 1)) * k;

  Dot<Element> dot;
  for (int first = 0; first < words_in<Element>(k); first += kSide) {
    x_tile[row][column] = Dot<Element>::load(x_row, first + column, k);
    w_tile[row][column] = Dot<Element>::load(w_row, first + column, k);
    __syncthreads();
#pragma unroll
    for (int word = 0; word < kSide; ++word) dot.add(x_tile[row][word], w_tile[column][word]);
    dot.fold();
    __syncthreads();
  }
  store<Plain<Element>>(output, m + row, n + column, dot.total());
}

std::vector<Config> configs(const Problem& problem, Device& /*device*/) {
  const dim3 block(kSide * kSide);
  return {problem.x.type == Type::f16
              ? lesson_config<__half>(problem, tiled_kernel<__half>, block, kSide, kSide)
              : lesson_config<float>(problem, tiled_kernel<float>, block, kSide, kSide)};
}

Kernel describe() {
  return {.name = "tiled",
          .summary = "CUDA cores: 32x32 tiles in shared memory, one output a thread",
          .role = Role::lesson,
          .rank = 20,
          .precisions = {"fp32", "fp16"},
          .supports = plain_on_any_gpu,
          .configs = configs};
}

const Registration kRegistration(describe);

}  // namespace
}  // namespace gemmscope::gpu
