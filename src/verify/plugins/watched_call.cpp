#include "verify/plugins/watched_call.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "core/errors.hpp"

namespace gemmscope {

void WatchedCall::run(int calls, const std::function<void()>& work, std::string_view when) const {
  if (!is_plugin()) {
    work();
    return;
  }
  watchdog_->enter(*row_, calls, when);
  try {
    work();
  } catch (const OutOfMemory&) {
    watchdog_->leave();
    throw;
  } catch (const DeviceError& error) {
    abandon(fmt::format("it crashed on the device: {}", error.what()));
  } catch (const Unsupported& refusal) {
    abandon(fmt::format("it accepted its first call, but now {}", refusal.what()));
  } catch (const std::exception& error) {
    abandon(fmt::format("it threw an exception: {}", error.what()));
  } catch (...) {
    abandon("it threw an exception");
  }
  watchdog_->leave();
}

Burst WatchedCall::around(Burst burst, int calls) const {
  if (!is_plugin()) return burst;
  return [watch = *this, burst = std::move(burst), calls] {
    double seconds = 0;
    watch.run(calls, [&] { seconds = burst(); });
    return seconds;
  };
}

Burst WatchedCall::record(Device& device, const Call& call, int calls, BurstMode mode) const {
  Burst burst;
  run(calls, [&] { burst = device.record(call, calls, mode); });
  return around(std::move(burst), calls);
}

void WatchedCall::abandon(std::string_view reason) const {
  watchdog_->abandon(*row_, reason);
  std::abort();  // The compiler does not take a virtual function's word that it never returns.
}

}  // namespace gemmscope
