#include "bench/options/benchmark_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <ranges>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

constexpr std::string_view kFlagPrefix = "--benchmark_";

// These shape the library's own reports, in whose place gemmscope writes its own.
constexpr std::array<std::string_view, 6> kWithoutEffect{
    "color",         "counters_tabular", "display_aggregates_only", "report_aggregates_only",
    "perf_counters", "time_unit"};

struct Flag {
  std::string_view name;
  std::string_view value;

  [[noreturn]] void refuse(std::string_view wanted) const {
    throw InputError(fmt::format("{}{} must be {}, not '{}'", kFlagPrefix, name, wanted, value));
  }

  template <typename Number>
  [[nodiscard]] Number number(Number least, Number most, char suffix = '\0') const {
    const char* begin = std::to_address(value.begin());
    const char* end = begin + value.size() - (value.ends_with(suffix) ? 1 : 0);
    Number parsed{};
    const auto [stop, error] = std::from_chars(begin, end, parsed);
    const bool in_range = parsed >= least && parsed <= most;
    if (error != std::errc{} || stop != end || !in_range) {
      refuse(fmt::format("a number from {} to {}", least, most));
    }
    return parsed;
  }

  [[nodiscard]] bool truth() const {
    for (const char* yes : {"", "true", "yes", "on", "1"}) {
      if (value == yes) return true;
    }
    for (const char* no : {"false", "no", "off", "0"}) {
      if (value == no) return false;
    }
    refuse("true or false");
  }

  [[nodiscard]] BenchmarkFormat format() const {
    if (value == "console") return BenchmarkFormat::console;
    if (value == "json") return BenchmarkFormat::json;
    if (value == "csv") return BenchmarkFormat::csv;
    refuse("console, json or csv");
  }
};

bool read_timing(const Flag& flag, Timing& timing) {
  if (flag.name == "repetitions") {
    timing.repetitions = flag.number(1, 10'000);
  } else if (flag.name == "enable_random_interleaving") {
    timing.interleave = flag.truth();
  } else if (flag.name == "min_time" && flag.value.ends_with('x')) {
    timing.burst_calls = flag.number(1, 100'000, 'x');
  } else if (flag.name == "min_time") {
    timing.burst_seconds = flag.number(0.0, 3600.0, 's');
  } else if (flag.name == "min_warmup_time") {
    timing.warmup_seconds = flag.number(0.0, 3600.0, 's');
  } else if (flag.name == "dry_run") {
    timing.dry_run = flag.truth();
    if (timing.dry_run) timing.burst_calls = timing.repetitions = 1;
  } else {
    return false;
  }
  return true;
}

bool read_output(const Flag& flag, BenchmarkOutput& output) {
  if (flag.name == "list_tests") {
    output.list_tests = flag.truth();
  } else if (flag.name == "format") {
    output.format = flag.format();
  } else if (flag.name == "out") {
    if (flag.value.empty()) flag.refuse("a file name");
    output.out = flag.value;
  } else if (flag.name == "out_format") {
    output.out_format = flag.format();
    if (output.out_format == BenchmarkFormat::console) flag.refuse("json or csv");
  } else if (flag.name == "context") {
    for (const auto piece : std::views::split(flag.value, ',')) {
      const std::string pair(piece.begin(), piece.end());
      const std::size_t equals = pair.find('=');
      if (equals == 0 || equals == std::string::npos) flag.refuse("KEY=VALUE,...");
      output.context[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
  } else if (std::ranges::count(kWithoutEffect, flag.name) > 0) {
    output.warnings.push_back(
        fmt::format("{}{} has no effect in gemmscope", kFlagPrefix, flag.name));
  } else {
    return false;
  }
  return true;
}

}  // namespace

BenchmarkOutput read_benchmark_flags(std::span<const std::string> flags, StudyOptions& options) {
  BenchmarkOutput output;
  for (const std::string_view text : flags) {
    Flag flag;
    if (text.starts_with(kFlagPrefix)) {
      const std::size_t equals = std::min(text.find('='), text.size());
      flag = {.name = text.substr(kFlagPrefix.size(), equals - kFlagPrefix.size()),
              .value = text.substr(std::min(equals + 1, text.size()))};
    }
    if (flag.name == "filter") {
      options.filter = flag.value;
    } else if (!read_timing(flag, options.timing) && !read_output(flag, output)) {
      throw InputError(fmt::format("unknown option '{}'", text));
    }
  }
  return output;
}

}  // namespace gemmscope
