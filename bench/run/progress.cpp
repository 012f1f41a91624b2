#include "bench/run/progress.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gemmscope {
namespace {

/// Before this, the first group's warm-up would be most of the estimate.
constexpr double kSettlingSeconds = 2;

std::string duration_text(double seconds) {
  if (seconds < 90) return fmt::format("{:.0f} s", std::max(seconds, 1.0));
  if (seconds < 90 * 60) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

std::string Progress::line(std::size_t done, std::size_t total, std::string_view name,
                           double seconds) {
  if (!first_) {
    first_ = done;
    first_seconds_ = seconds;
  }
  std::string text = fmt::format("[{}/{}] {}", done + 1, total, name);
  if (const double spent = seconds - first_seconds_; done > *first_ && spent >= kSettlingSeconds) {
    const double each = spent / static_cast<double>(done - *first_);
    text += fmt::format(", about {} left", duration_text(each * static_cast<double>(total - done)));
  }
  return text;
}

}  // namespace gemmscope
