// What the program does with kernels that misbehave. They cannot be planted in the real binary.

#include "bench/study_runner.hpp"

#include <gmock/gmock.h>

#include <array>
#include <iostream>

#include "core/errors.hpp"
#include "paths.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;

class StudyRunner : public testing::Test {
 protected:
  void SetUp() override {
    write_file(folder / "run.csv", "earlier");
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
  }

  void TearDown() override {
    const std::string out = testing::internal::GetCapturedStdout();
    const std::string err = testing::internal::GetCapturedStderr();
    if (HasFailure()) std::cerr << out << err;
  }

  /// Studies one kernel, which calls `prepare` and then writes zeros where the sums should be.
  Exit run(const std::function<void()>& prepare) {
    const auto configs = [&](const Problem& problem, Device& device) {
      const Launch launch = [problem, &device](const Operands& operands, Stream /*stream*/) {
        device.fill(operands.y, std::byte{0}, problem.m * problem.n * sizeof(float));
      };
      const auto prepared = [=](std::span<const Operands> /*sets*/) {
        prepare();
        return Launch(launch);
      };
      return std::vector{Config{.label = "zeros", .prepare = prepared}};
    };
    std::vector<Kernel> kernels = registered_kernels();
    const auto planner = [&](const StudyOptions& options, Device& device) {
      kernels.push_back({.name = "planted",
                         .backend = device.info().backend,
                         .precisions = {"fp32"},
                         .supports = [](const Problem&, const DeviceInfo&) { return Refusal(); },
                         .configs = configs});
      return plan_shapes(std::array{Shape{8, 8, 8}}, options, device, kernels);
    };
    return run_study_command({.options = {.kernels = {"planted"}}, .out = {folder / "run.csv"}}, {},
                             planner);
  }

  TempDir folder;
};

TEST_F(StudyRunner, AWrongResultIsWrittenDownAndGivesStatusOne) {
  EXPECT_EQ(run([] {}), Exit::wrong_result);
  EXPECT_THAT(read_file(folder / "run.csv"), HasSubstr("\ngemm/8x8x8/fp32/planted,wrong,,"));
}

TEST_F(StudyRunner, ADeviceFaultKeepsTheEarlierFile) {
  EXPECT_THROW(run([] { throw DeviceError("lost"); }), DeviceError);
  EXPECT_EQ(read_file(folder / "run.csv"), "earlier");
}

TEST_F(StudyRunner, ARunThatMeasuredNothingIsNoSuccess) {
  EXPECT_THAT([&] { run([] { throw Unsupported("not today"); }); },
              testing::ThrowsMessage<InputError>(HasSubstr("not today")));
  EXPECT_EQ(read_file(folder / "run.csv"), "earlier");
}

}  // namespace
}  // namespace gemmscope::test
