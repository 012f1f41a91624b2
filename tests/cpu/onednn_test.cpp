// What is particular to oneDNN. The conformance suite checks its sums.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "core/kernel.hpp"
#include "cpu/open.hpp"

namespace gemmscope {
namespace {

TEST(OneDnn, EachOperandSetMeetsItsOwnWeightsWhetherPackedOrNot) {
  const auto kernel = std::ranges::find(registered_kernels(), "onednn", &Kernel::name);
  if (kernel == registered_kernels().end()) GTEST_SKIP() << "this build has no oneDNN";
  const auto device = open_cpu_device();
  constexpr std::int64_t kSide = 96;
  Problem problem = problem_of({{kSide, kSide, kSide}}, precision_named("fp32"));
  problem.epilogue = kBiasRelu;
  const auto filled = [&](float value) {
    const std::vector<float> values(kSide * kSide, value);
    Buffer buffer = device->allocate(values.size() * sizeof(float));
    device->upload(buffer.get(), values.data(), values.size() * sizeof(float));
    return buffer;
  };
  const Buffer ones = filled(1);
  const Buffer y = filled(0);
  const std::array weights{filled(2), filled(-3), filled(5)};
  const std::array<float, 3> expected{2 * kSide + 1, 0, 5 * kSide + 1};
  std::array<Operands, 3> sets;
  std::ranges::transform(weights, sets.begin(), [&](const Buffer& w) {
    return Operands{ones.get(), w.get(), reinterpret_cast<const float*>(ones.get()), y.get()};
  });

  for (const Config& config : kernel->configs(problem, *device)) {
    for (std::size_t set = 0; set < sets.size(); ++set) {
      bind_operands(config, sets[set])(device->stream());
      std::vector<float> sums(kSide * kSide);
      device->download(sums.data(), y.get(), sums.size() * sizeof(float));
      EXPECT_THAT(sums, testing::Each(expected[set])) << config.label << ", set " << set;
    }
  }
  EXPECT_EQ(open_cpu_device()->info().cores, device->info().cores)
      << "a serial call kept its limit";
}

}  // namespace
}  // namespace gemmscope
