#include "core/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace gemmscope {

void parallel_for(std::size_t count, std::size_t grain,
                  const std::function<void(std::size_t, std::size_t)>& work) {
  // The work is bound by memory, and a container may show many more cores than it may use.
  static const std::size_t most_threads = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  std::atomic<std::size_t> next = 0;
  on_threads(std::min(most_threads, ceil_div(count, grain)), [&](std::size_t /*thread*/) {
    for (std::size_t begin = next.fetch_add(grain); begin < count; begin = next.fetch_add(grain)) {
      work(begin, std::min(begin + grain, count));
    }
  });
}

void on_threads(std::size_t threads, const std::function<void(std::size_t)>& work) {
  std::vector<std::future<void>> others;
  for (std::size_t thread = 1; thread < threads; ++thread) {
    others.push_back(std::async(std::launch::async, std::cref(work), thread));
  }
  if (threads > 0) work(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace gemmscope
