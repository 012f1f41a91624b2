#pragma once

// How many threads oneDNN uses.

namespace gemmscope::cpu {

/// Keeps oneDNN from starting more threads than this process can run, and returns their number.
int limit_threads();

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
