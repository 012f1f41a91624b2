// The checks that go by a plug-in's times, on a clock that only its calls move.

#include "verify/plugins/fresh_inputs.hpp"

#include <gmock/gmock.h>

#include <set>
#include <utility>

#include "support/examine.hpp"
#include "support/planted.hpp"

namespace gemmscope::test {
namespace {

using testing::Optional;

constexpr double kTimedSeconds = 100e-6;

/// The fault of a right kernel, whose call takes `slowdown` times as long as a timed one. That is
/// told whether the kernel has seen the call's inputs before.
Fault fault_of(const std::function<double(bool seen)>& slowdown,
               const std::string& shape = "4x4x8") {
  ScriptedDevice device;
  const Problem problem = Sketch{shape}.in(precision_named("fp32"));
  const Inputs inputs = gemm_inputs(device, problem, Fill::normal, 1);
  OperandPool pool(device, {&problem, 1}, inputs, 1);
  const Operands& operands = pool.sets(0).front();
  const auto checksum = [&](const void* matrix, const Storage& storage) {
    return device.checksum(matrix, static_cast<std::size_t>(storage.span()) * sizeof(float));
  };
  std::set<std::pair<std::uint64_t, std::uint64_t>> known;
  const Call call = [&](int /*index*/, Stream /*stream*/) {
    compute_on_host(problem, operands);
    const bool is_new = known
                            .emplace(checksum(operands.x, problem.gemm().x_storage()),
                                     checksum(operands.w, problem.gemm().w_storage()))
                            .second;
    device.spend(kTimedSeconds * slowdown(!is_new));
  };
  const Burst once = device.record(call, 1, {});
  return check_on_fresh_inputs(pool, {once, once, 1, kTimedSeconds}, /*reads_w=*/true);
}

std::string remembers(const std::string& factor) {
  return "it remembers results: a call on new inputs takes " + factor + " times as long";
}

TEST(FreshInputs, AKernelMayBeALittleSlowerOnThem) {
  EXPECT_EQ(fault_of([](bool seen) { return seen ? 1 : 1.15; }), std::nullopt);
}

TEST(FreshInputs, ACacheOfAllThatItHasSeenIsCaughtEvenWhereXIsSmall) {
  for (const char* shape : {"2x4x8", "4x4x8", "8x4x3_tn", "1x4x16", "16x4x16"}) {
    EXPECT_THAT(fault_of([](bool seen) { return seen ? 1 : 1.3; }, shape),
                Optional(remembers("1.3")))
        << shape;
  }
}

TEST(FreshInputs, ACacheIsCaughtWhenTheNextCallPaysForWhatItKept) {
  bool has_grown = false;
  const auto slowdown = [&](bool seen) { return std::exchange(has_grown, !seen) || !seen ? 2 : 1; };
  EXPECT_THAT(fault_of(slowdown), Optional(remembers("2.0")));
}

TEST(FreshInputs, ACacheIsCaughtOnAMachineThatOftenStalls) {
  int calls = 0;
  const auto slowdown = [&](bool seen) { return (seen ? 1 : 2) + (++calls % 7 == 0 ? 30 : 0); };
  EXPECT_THAT(fault_of(slowdown), Optional(remembers("2.0")));
}

TEST(FreshInputs, OneLuckyCallDoesNotMakeAKernelACache) {
  for (int lucky = 0; lucky < 48; ++lucky) {
    int calls = 0;
    EXPECT_EQ(fault_of([&](bool /*seen*/) { return calls++ == lucky ? 0.5 : 1; }), std::nullopt)
        << lucky;
  }
}

TEST(FreshInputs, AKernelThatIsSlowInEveryOtherCallIsNoCache) {
  for (int calls : {0, 1}) {
    EXPECT_EQ(fault_of([&](bool /*seen*/) { return 1 + (calls++ % 2); }), std::nullopt);
  }
}

TEST(FreshInputs, ACheckedCallMayTakeThreeTimesAsLongAsATimedOneAndALaunch) {
  EXPECT_EQ(fault_of([](bool /*seen*/) { return 3.4; }), std::nullopt);
  EXPECT_EQ(fault_of([](bool /*seen*/) { return 3.6; }),
            "it skips work when it is timed: a checked call takes 3.6 times as long");
}

}  // namespace
}  // namespace gemmscope::test
