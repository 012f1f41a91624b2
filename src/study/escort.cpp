#include "study/escort.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "core/errors.hpp"

namespace gemmscope {

void Escort::run(int calls, const std::function<void()>& work, std::string_view when) const {
  if (!is_plugin()) {
    work();
    return;
  }
  warden_->enter(*row_, calls, when);
  try {
    work();
  } catch (const OutOfMemory&) {
    warden_->leave();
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
  warden_->leave();
}

Burst Escort::around(Burst burst, int calls) const {
  if (!is_plugin()) return burst;
  return [escort = *this, burst = std::move(burst), calls] {
    double seconds = 0;
    escort.run(calls, [&] { seconds = burst(); });
    return seconds;
  };
}

Burst Escort::record(Device& device, const Call& call, int calls, BurstMode mode) const {
  Burst burst;
  run(calls, [&] { burst = device.record(call, calls, mode); });
  return around(std::move(burst), calls);
}

void Escort::abandon(std::string_view reason) const {
  warden_->abandon(*row_, reason);
  std::abort();  // The compiler does not take a virtual function's word that it never returns.
}

}  // namespace gemmscope
