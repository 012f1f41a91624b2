#include "cpu/cast.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <bit>
#include <vector>

#include "core/numeric/numbers.hpp"
#include "cpu/threads.hpp"

namespace gemmscope::cpu {
namespace {

TEST(CpuCast, RoundsLikeTheReferenceAndWritesNothingElse) {
  // Every bf16, NaNs and subnormals included, with what lies around the tie above it.
  std::vector<float> values;
  for (std::uint32_t high = 0; high <= 0xFFFFU; ++high) {
    for (const std::uint32_t low : {0U, 1U, 0x7FFFU, 0x8000U, 0x8001U, 0xFFFFU}) {
      values.push_back(std::bit_cast<float>((high << 16U) | low));
    }
  }
  for (const std::size_t count : {std::size_t{0}, std::size_t{77}, values.size() - 1}) {
    std::vector<std::uint16_t> expected(count + 2, 0xABCD);
    std::vector<std::uint16_t> got = expected;
    encode({&values[1], count}, Type::bf16, &expected[1]);
    cast_to_bf16(&got[1], &values[1], count);
    EXPECT_TRUE(got == expected) << count;
  }
}

TEST(CpuCast, StartsNoThreadsOfItsOwn) {
  if (!OneThread::works() || limit_threads() < 2) GTEST_SKIP() << "oneDNN has no pool of threads";
  std::atomic<int> pieces = 0;
  std::atomic<int> new_threads = 0;
  const auto work = [&](std::size_t /*begin*/, std::size_t /*end*/) {
    thread_local bool seen = false;
    if (!seen) ++new_threads;
    seen = true;
    ++pieces;
  };
  share_out(999, 1000, work);
  EXPECT_EQ(pieces, 1);
  share_out(1'000'000, 1000, work);
  EXPECT_EQ(pieces, 1 + limit_threads());
  new_threads = 0;
  share_out(1'000'000, 1000, work);
  EXPECT_EQ(new_threads, 0);
}

}  // namespace
}  // namespace gemmscope::cpu
