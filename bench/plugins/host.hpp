#pragma once

// A study with plug-ins runs in a worker, a copy of this process. When a plug-in takes the worker
// down, its row is marked and a new worker goes on from the last group that was finished. Rivals
// are still timed in one process.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "bench/options/plugin_options.hpp"
#include "bench/plugins/watchdog.hpp"
#include "os/process.hpp"
#include "cases/gemm/study.hpp"

namespace gemmscope {

class PluginHost {
 public:
  explicit PluginHost(PluginRequest request);

  /// Calls `study` in one worker after another, until one comes to its end. No device may have been
  /// opened. The functions below are for `study` to call, in their order.
  Exit supervise(const std::function<Exit()>& study);

  /// Builds and loads the plug-ins, and returns them after this build's kernels. From now on what
  /// they print goes to stderr. Throws InputError.
  std::span<const Kernel> load(const DeviceInfo& device, const StudyOptions& options);
  /// A file that changes when the plug-in's code does.
  [[nodiscard]] std::filesystem::path code_of(const PluginFile& file) const;
  /// Whether an earlier worker has said all that is to be said before a study.
  [[nodiscard]] bool has_begun() const;
  Run run(const Plan& plan, Device& device, const Observer& observer);
  /// No plug-in runs from now on, and stdout is the caller's again.
  void finish();

 private:
  Exit work(const std::function<Exit()>& study);
  void with_stdout(const std::function<void()>& print);

  PluginRequest request_;
  os::ScratchFolder folder_;
  ProcessWatchdog watchdog_;
  std::vector<Kernel> kernels_;
  std::optional<os::DivertedStdout> diversion_;
};

}  // namespace gemmscope
