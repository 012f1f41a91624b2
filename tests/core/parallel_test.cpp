#include "core/parallel.hpp"

#include <gmock/gmock.h>

#include <stdexcept>
#include <vector>

namespace gemmscope {
namespace {

TEST(Parallel, VisitsEachPlaceOnce) {
  for (const std::size_t count : {0, 1, 64, 1001}) {
    std::vector<int> visits(count);
    parallel_for(count, 64, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) ++visits.at(i);
    });
    EXPECT_THAT(visits, testing::Each(1));
  }
}

TEST(Parallel, PassesOnAnotherThreadsException) {
  const auto work = [](std::size_t thread) {
    if (thread == 2) throw std::runtime_error("no");
  };
  EXPECT_THROW(on_threads(3, work), std::runtime_error);
}

}  // namespace
}  // namespace gemmscope
