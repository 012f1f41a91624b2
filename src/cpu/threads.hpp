#pragma once

// The threads that oneDNN uses.

#include <cstddef>
#include <functional>

namespace gemmscope::cpu {

/// Keeps oneDNN from starting more threads than this process can run, and returns their number.
int limit_threads();

/// Calls `work(begin, end)`, which must not throw, on pieces that make up [0, count). From `least`
/// on they go to oneDNN's threads, which are already running; without OpenMP, to new ones.
void share_out(std::size_t count, std::size_t least,
               const std::function<void(std::size_t begin, std::size_t end)>& work);

/// While one of these lives, what this thread plans or runs with oneDNN uses no other thread.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();

  /// False if oneDNN was built on something other than OpenMP, when this class does nothing.
  static bool works();

 private:
  int before_;
};

}  // namespace gemmscope::cpu
