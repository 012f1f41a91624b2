#pragma once

#include <cstddef>
#include <functional>

namespace gemmscope {

/// A grain for loops that do little with each element.
inline constexpr std::size_t kGrainElements = std::size_t{1} << 17;

/// Calls `work(begin, end)` on the pieces of [0, count), each `grain` long but the last, from
/// several threads. The pieces do not depend on how many threads there are. An exception from
/// `work` is passed on.
void parallel_for(std::size_t count, std::size_t grain,
                  const std::function<void(std::size_t begin, std::size_t end)>& work);

/// Calls `work(thread)` on each of `threads` threads at once, the caller's among them.
void on_threads(std::size_t threads, const std::function<void(std::size_t thread)>& work);

constexpr std::size_t ceil_div(std::size_t count, std::size_t piece) {
  return (count + piece - 1) / piece;
}

}  // namespace gemmscope
