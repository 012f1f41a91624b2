// gemmscope compare: the regression gate.

#include <fmt/format.h>

#include <memory>

#include "bench/command.hpp"
#include "bench/console.hpp"
#include "bench/options/values.hpp"
#include "core/errors.hpp"
#include "io/results/results.hpp"
#include "report/gate.hpp"

namespace gemmscope {
namespace {

struct CompareSettings {
  GateOptions gate;
  bool markdown = false;
  bool verbose = false;
};

/// "3" or "3%", as a fraction.
double parse_percent(std::string_view text, std::string_view what) {
  if (text.size() > 1 && text.ends_with('%')) text.remove_suffix(1);
  return parse_at_least(text, 0, what) / 100;
}

Exit compare(const CompareSettings& settings, const std::vector<std::string>& files) {
  if (files.size() != 2) {
    throw InputError(
        fmt::format("compare needs two result files, BASE and NEW, and got {}", files.size()));
  }
  const Run base = read_any_run(files[0]);
  const Run next = read_any_run(files[1]);
  const GateResult result = run_gate(base, next, settings.gate);
  // The exit status is the verdict, and must not depend on who reads the table.
  console::outlive_reader();
  if (settings.verbose) {
    for (const std::string& warning : gate_warnings(result)) console::warning(warning);
    console::print(settings.markdown ? format_gate_markdown(result)
                                     : format_gate(result, stdout_style()));
  } else if (settings.markdown) {
    console::print(format_gate_summary_markdown(result));
  } else {
    console::quote(format_gate_warnings(result));
    console::print(format_gate_summary(result, stdout_style()));
  }
  return result.failed() ? Exit::wrong_result : Exit::done;
}

}  // namespace

Command compare_command() {
  const auto settings = std::make_shared<CompareSettings>();
  return {
      .name = "compare",
      .summary = "Fail if a run is slower or less right than a base run",
      .operands = "BASE.json NEW.json",
      .options = {{"--threshold", "PERCENT", "The slowdown that is let pass (default: 3)",
                   [settings](const std::string& value) {
                     settings->gate.threshold = parse_percent(value, "--threshold");
                   }},
                  {"--noise-floor", "PERCENT",
                   "A row's scatter between processes (default: 0.5 on a GPU, else 2)",
                   [settings](const std::string& value) {
                     settings->gate.noise_floor = parse_percent(value, "--noise-floor");
                   }},
                  {"--relative-to", "KERNEL", "Compare ratios to this kernel, for cards that vary",
                   [settings](const std::string& value) { settings->gate.relative_to = value; }},
                  {"--markdown", "", "Print Markdown, for a pull request or a job summary",
                   [settings](const std::string& /*value*/) { settings->markdown = true; }},
                  {"--verbose", "", "Print every row, and not only the failures and a count",
                   [settings](const std::string& /*value*/) { settings->verbose = true; }}},
      .run = [settings](const Arguments& arguments) {
        return compare(*settings, arguments.operands);
      }};
}

}  // namespace gemmscope
