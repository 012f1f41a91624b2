// What the program does with kernels that misbehave. They cannot be planted in the real binary.

#include "bench/run/study_runner.hpp"

#include <gmock/gmock.h>

#include <array>
#include <iostream>

#include "cases/gemm/case.hpp"
#include "core/errors.hpp"
#include "io/results/results.hpp"
#include "paths.hpp"
#include "support/devices.hpp"
#include "support/earlier.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;

class StudyRunner : public testing::Test {
 protected:
  void SetUp() override {
    write_file(folder / "run.csv", kEarlierResults);
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
  }

  void TearDown() override {
    const std::string out = testing::internal::GetCapturedStdout();
    const std::string err = testing::internal::GetCapturedStderr();
    if (HasFailure()) std::cerr << out << err;
  }

  /// Studies one kernel on two shapes. It calls `prepare` and then writes zeros where the sums
  /// should be.
  Exit run(const std::function<void(const Problem&, Device&)>& prepare) {
    const auto configs = [&](const Problem& problem, Device& device) {
      const Launch launch = [problem, &device](const Operands& operands, Stream /*stream*/) {
        device.fill(operands.y, std::byte{0}, problem.m * problem.n * sizeof(float));
      };
      const auto prepared = [=, &device]() {
        prepare(problem, device);
        return Launch(launch);
      };
      return std::vector{Config{.label = "zeros", .prepare = prepared}};
    };
    std::vector<Kernel> kernels = registered_kernels();
    const auto planner = [&](const StudyOptions& options, Device& device, auto /*registered*/) {
      kernels.push_back({.name = "planted",
                         .backend = device.info().backend,
                         .precisions = {"fp32"},
                         .supports = [](const Problem&, const DeviceInfo&) { return Refusal(); },
                         .configs = configs});
      return plan_shapes(std::array{Shape{8, 8, 8}, Shape{9, 8, 8}}, options, device, kernels);
    };
    return run_study_command({.options = {.kernels = {"planted"}}, .out = {folder / "run.csv"}}, {},
                             gemm_study(planner));
  }

  TempDir folder;
};

TEST_F(StudyRunner, AWrongResultIsWrittenDownAndGivesStatusOne) {
  EXPECT_EQ(run([](auto&...) {}), Exit::wrong_result);
  EXPECT_THAT(read_file(folder / "run.csv"), HasSubstr("\ngemm/8x8x8/fp32/planted,wrong,,"));
}

TEST_F(StudyRunner, ADeviceFaultKeepsTheEarlierFileAndTheFinishedRows) {
  const auto fail_second = [](const Problem& problem, Device& /*device*/) {
    if (problem.m == 9) throw DeviceError("lost");
  };
  EXPECT_THROW(run(fail_second), DeviceError);
  EXPECT_EQ(read_file(folder / "run.csv"), kEarlierResults);
  EXPECT_EQ(read_run(folder / "run.csv.partial").rows.back().size, "8x8x8");
}

TEST_F(StudyRunner, ARunThatMeasuredNothingIsNoSuccess) {
  EXPECT_THAT([&] { run([](auto&...) { throw Unsupported("not today"); }); },
              testing::ThrowsMessage<InputError>(HasSubstr("not today")));
  EXPECT_EQ(read_file(folder / "run.csv"), kEarlierResults);
}

class StudyRunnerOnAGpu : public StudyRunner {
 protected:
  void SetUp() override {
    const RealDevice& gpu = real_device(Backend::cuda);
    if (!gpu.device) GTEST_SKIP() << gpu.why_absent;
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }
  void TearDown() override {}

  /// A bad address leaves the GPU unusable, so the process must end.
  [[noreturn]] void fault_and_exit() {
    try {
      run([](const Problem& problem, Device& device) {
        const Buffer word = device.allocate(8);
        if (problem.m == 9) device.checksum(word.get() + (std::size_t{1} << 45U), 64);
      });
    } catch (const DeviceError&) {
      std::cerr << "kept " << read_run(folder / "run.csv.partial").rows.back().size;
      std::filesystem::remove_all(folder.path());
    }
    std::_Exit(3);
  }
};

TEST_F(StudyRunnerOnAGpu, ARealFaultKeepsTheFinishedRows) {
  EXPECT_EXIT(fault_and_exit(), testing::ExitedWithCode(3), "kept 8x8x8");
}

}  // namespace
}  // namespace gemmscope::test
