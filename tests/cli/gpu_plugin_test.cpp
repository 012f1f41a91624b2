// --plugin on a GPU. Without one, the example is still compiled.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>

#include "bench/plugins/build.hpp"
#include "bench/plugins/kernel.hpp"
#include "os/os.hpp"
#include "support/devices.hpp"
#include "support/plugins.hpp"

namespace gemmscope::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kCudaPrelude = R"(
#include <stdint.h>
#include <stdlib.h>
struct Job { const float* x; const float* w; float* y; int64_t m, n, k; };
static __global__ void multiply(Job j) {
  const int64_t row = blockIdx.x, column = threadIdx.x;
  float sum = 0;
  for (int64_t p = 0; p < j.k; ++p) sum += j.x[row * j.k + p] * j.w[column * j.k + p];
  j.y[row * j.n + column] = sum;
}
extern "C" __global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {}
}
static int calls = 0;
extern "C" int gemmscope_gemm_v1(const void* x, const void* w, void* y, int64_t m, int64_t n,
                                 int64_t k, const char*, void* stream) {
  Job job{(const float*)x, (const float*)w, (float*)y, m, n, k};
  cudaStream_t given = (cudaStream_t)stream;
  const auto launch = [&](cudaStream_t on) { multiply<<<(int)m, (int)n, 0, on>>>(job); return 0; };
  static cudaStream_t own;
  static cudaEvent_t fork, join;
  if (++calls == 1) {
    cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&fork, cudaEventDisableTiming);
    cudaEventCreateWithFlags(&join, cudaEventDisableTiming);
  }
)";

struct Sample {
  const char* name;
  const char* body;
  const char* reason;  ///< Null for a right one.
};

/// None of these ends its worker.
constexpr auto kMild = std::to_array<Sample>({
    {"lazy",
     "static float* copy; if (calls == 1) cudaMalloc(&copy, 4 * m * k), cudaDeviceSynchronize();"
     "cudaMemcpyAsync(copy, x, 4 * m * k, cudaMemcpyDeviceToDevice, given);"
     "job.x = copy; return launch(given);",
     nullptr},
    {"joins",
     "cudaEventRecord(fork, given); cudaStreamWaitEvent(own, fork); launch(own);"
     "cudaEventRecord(join, own); return cudaStreamWaitEvent(given, join);",
     nullptr},
    {"zeroes", "cudaMemsetAsync((void*)x, 0, 4 * m * k, given); return launch(given);",
     "it changed its input X"},
    {"once", "return calls == 1 ? launch(given) : 0;", "stale output"},
    {"caches",
     "static float* kept; if (calls == 1) cudaMalloc(&kept, 4 * m * n), job.y = kept, "
     "launch(given);"
     "return cudaMemcpyAsync(y, kept, 4 * m * n, cudaMemcpyDeviceToDevice, given);",
     "stale output"},
    {"legacy", "return launch(cudaStreamLegacy);", "another stream"},
    {"thread", "return launch(cudaStreamPerThread);", "another stream"},
    {"private", "return launch(own);", "another stream"},
});

/// Each of these does.
constexpr auto kFatal = std::to_array<Sample>({
    {"unjoined",
     "cudaEventRecord(fork, given); cudaStreamWaitEvent(own, fork); return launch(own);",
     "another stream"},
    {"waits", "launch(given); return cudaDeviceSynchronize();", "it synchronizes, allocates"},
    {"allocates", "void* more; cudaMalloc(&more, 256); return launch(given);",
     "it synchronizes, allocates"},
    {"faults", "job.y = nullptr; return launch(given);", "it crashed on the device"},
    // For a minute, and not for ever, so that a failure here leaves the card free.
    {"hangs", "spin<<<1, 1, 0, given>>>(100000000000); return launch(given);", "it hung"},
});

std::string source_of(const Sample& sample) {
  return fmt::format("{}{}\n}}\n", kCudaPrelude, sample.body);
}

fs::path example() { return source_dir() / "docs/example_kernel.cu"; }

bool has_nvcc() {
  const fs::path toolkit = os::get_env("CUDA_HOME").value_or("/usr/local/cuda");
  return os::find_program("nvcc", std::array{toolkit / "bin"}).has_value();
}

// nvcc would run what is between the backquotes, if it were given this path.
TEST(CudaPlugin, TheExampleCompilesFromAnyFolderAndLoads) {
  if (!has_nvcc()) GTEST_SKIP() << "this machine has no nvcc";
  const TempDir folder;
  const PluginFile file{folder / "a `false` $b, c/example.cu", PluginFile::Kind::cuda_source,
                        "example"};
  write_file(file.path, read_file(example()));
  const os::ScratchFolder scratch;
  const auto libraries =
      build_plugins({&file, 1}, {.backend = Backend::cuda, .capability = 90}, scratch);
  EXPECT_EQ(scratch.contents("example.err"), "");
  const PluginFunction function = load_plugin(file, libraries.at(0), Backend::cuda);
  EXPECT_EQ(function(nullptr, nullptr, nullptr, 1, 1, 1, "int8", nullptr), 1);
}

class GpuPlugin : public PluginTest {
 protected:
  void SetUp() override {
    const RealDevice& gpu = real_device(Backend::cuda);
    if (!gpu.device) GTEST_SKIP() << gpu.why_absent;
    if (!has_nvcc()) GTEST_SKIP() << "this machine has no nvcc";
  }

  void expect_reasons(std::span<const Sample> samples) {
    std::string arguments = "64x48x80 --device cuda --precision fp32 --plugin-timeout 3";
    for (const Sample& sample : samples) {
      write_file(folder / fmt::format("{}.cu", sample.name), source_of(sample));
      arguments += fmt::format(" --plugin {}.cu", sample.name);
    }
    const Outcome outcome = study(arguments);
    EXPECT_EQ(outcome.status, 1) << outcome.err;
    for (const Sample& sample : samples) {
      const std::string state = row(fmt::format("64x48x80/fp32/{}", sample.name));
      if (sample.reason == nullptr) {
        EXPECT_EQ(state, "ok") << sample.name;
      } else {
        EXPECT_THAT(state, AllOf(StartsWith("wrong"), HasSubstr(sample.reason))) << sample.name;
      }
    }
    EXPECT_EQ(row("64x48x80/fp32/cublas"), "ok");
    EXPECT_EQ(row("64x48x80/fp32/simt"), "ok");
  }
};

TEST_F(GpuPlugin, TheExampleRacesCublas) {
  const Outcome outcome = study(
      fmt::format("200x136x328 1x1x1 --device cuda --kernel cublas,example_kernel --plugin '{}'",
                  example().string()));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  for (const char* precision : {"fp32", "fp16", "bf16"}) {
    EXPECT_EQ(row(fmt::format("200x136x328/{}/example_kernel", precision)), "ok");
    EXPECT_EQ(row(fmt::format("1x1x1/{}/example_kernel", precision)), "ok");
  }
  EXPECT_EQ(row("200x136x328/fp32/cublas"), "ok");
  EXPECT_THAT(row("200x136x328/int8/example_kernel"), StartsWith("skipped: it declines"));
}

TEST_F(GpuPlugin, EachCheatIsNamed) { expect_reasons(kMild); }

TEST_F(GpuPlugin, EachDeathIsNamedAndTheOtherRowsSurvive) { expect_reasons(kFatal); }

TEST_F(GpuPlugin, CpuCodeIsRefused) {
  write_file(folder / "mine.cpp", "");
  EXPECT_TRUE(refused(gemmscope("gemm 8x8x8 --device cuda --plugin mine.cpp"), "--device cpu"));
}

}  // namespace
}  // namespace gemmscope::test
