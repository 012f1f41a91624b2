#include "report/document/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace gemmscope {
namespace {

std::string in_notation(double value, Notation notation, std::string_view unit) {
  const auto with_unit = [unit](const std::string& number) {
    return unit.empty() ? number : fmt::format("{} {}", number, unit);
  };
  switch (notation) {
    case Notation::figure:
      if (unit == "J") return format_joules(value);
      if (std::abs(value) < 1e-6) return with_unit(format_error(value));
      return with_unit(format_number(value, 3, 9));
    case Notation::count:
      return with_unit(format_number(value, 3, value == std::floor(value) ? 0 : 1));
    case Notation::time:
      return format_time(value);
    case Notation::percent:
      return format_percent(value);
    case Notation::share:
      return format_percent(100 * value);
    case Notation::ratio:
      return format_ratio(value);
    case Notation::error:
      return format_error(value);
    case Notation::bytes:
      return format_bytes(static_cast<std::size_t>(std::clamp(value, 0., 1e18)));
  }
  return {};
}

}  // namespace

std::string format_number(double value, int digits, int most_decimals) {
  int decimals = most_decimals;
  // The half counts the carry: 9.996 to three digits is 10.0.
  while (decimals > 0 && (std::abs(value) * std::pow(10, decimals)) + 0.5 >= std::pow(10, digits)) {
    --decimals;
  }
  return fmt::format("{:.{}f}", value, decimals);
}

std::string format_time(double us) {
  if (us < 999.95) return format_number(us, 4, 3) + " us";
  if (us < 999.95e3) return format_number(us / 1e3, 4, 3) + " ms";
  return format_number(us / 1e6, 4, 3) + " s";
}

std::string format_joules(double joules) {
  if (joules < 999.95e-6) return format_number(joules * 1e6, 4, 3) + " uJ";
  if (joules < 999.95e-3) return format_number(joules * 1e3, 4, 3) + " mJ";
  return format_number(joules, 4, 3) + " J";
}

std::string format_tflops(double tflops) { return format_number(tflops, 3, 4); }

std::string format_ratio(Figure ratio) {
  if (!ratio) return std::string(kNoFigure);
  return format_number(*ratio, 3, *ratio < 0.0995 ? 3 : 2) + 'x';
}

std::string format_percent(Figure percent) {
  return percent ? format_number(*percent, 3, 1) + '%' : std::string(kNoFigure);
}

std::string format_error(Figure error) {
  if (!error) return std::string(kNoFigure);
  return *error == 0 ? "0" : fmt::format("{:.1e}", *error);
}

std::string format_bytes(std::size_t bytes) {
  auto size = static_cast<double>(bytes) / 1024;
  std::string_view unit = "KiB";
  for (const std::string_view larger : {"MiB", "GiB"}) {
    if (size < 1024) break;
    size /= 1024;
    unit = larger;
  }
  return fmt::format("{} {}", format_number(size, 3, size == std::floor(size) ? 0 : 1), unit);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Text figure(Figure value, Notation notation, std::string_view unit) {
  return figure(value, [&](double known) { return in_notation(known, notation, unit); });
}

Text metric_figure(MetricName name, Figure value) {
  return figure(value, name.metric().notation, name.metric().unit);
}

}  // namespace gemmscope
