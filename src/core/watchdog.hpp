#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/results/row.hpp"

namespace gemmscope {

/// What becomes of a plug-in's row that is not to be run.
struct Ruling {
  Status status = Status::wrong;
  std::string reason;
};

/// Is told whenever a plug-in's code runs, so that a crash or a hang has a row to blame.
class PluginWatchdog {
 public:
  PluginWatchdog() = default;
  PluginWatchdog(const PluginWatchdog&) = delete;
  PluginWatchdog& operator=(const PluginWatchdog&) = delete;
  virtual ~PluginWatchdog() = default;

  /// Empty unless the plug-in has failed before.
  [[nodiscard]] virtual std::optional<Ruling> ruling(const Row& row) const = 0;
  /// The row is about to make so many calls. `when` ends the reason for a crash or a hang.
  virtual void enter(const Row& row, int calls, std::string_view when) = 0;
  virtual void leave() = 0;
  /// Ends this process, which the row has left unsound. The study goes on in a new one.
  [[noreturn]] virtual void abandon(const Row& row, std::string_view reason) = 0;
};

}  // namespace gemmscope
