// gemmscope report: result files as one page.

#include "report/page/report.hpp"

#include <fmt/format.h>

#include <memory>
#include <set>

#include "bench/command.hpp"
#include "bench/console.hpp"
#include "bench/options/values.hpp"
#include "bench/run/outputs.hpp"
#include "core/errors.hpp"
#include "io/results/results.hpp"
#include "os/os.hpp"
#include "report/page/assets.hpp"
#include "report/render/markdown.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;

bool is_html(const fs::path& path) {
  if (path.empty()) throw InputError("report needs -o FILE.html or -o FILE.md");
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".html" || extension == ".htm") return true;
  if (extension == ".md" || extension == ".markdown") return false;
  throw InputError(fmt::format("cannot write '{}': a report ends in .html or .md", path.string()));
}

std::vector<Run> read_files(const std::vector<std::string>& names) {
  if (names.empty()) throw InputError("report needs a result file, as --out FILE.json writes");
  std::vector<Run> files;
  std::set<fs::path> seen;
  for (const std::string& name : names) {
    // Patterns may overlap, and a card must not count twice.
    std::error_code unknown;
    const fs::path file = fs::canonical(name, unknown);
    if (unknown || seen.insert(file).second) files.push_back(read_run(name));
  }
  return files;
}

Exit write_report(const fs::path& out, const std::vector<std::string>& names) {
  const bool html = is_html(out);
  Outputs outputs({names.begin(), names.end()});
  outputs.claim(out, "-o", kPageFile);
  const page::Report report = page::make_report(read_files(names));
  os::replace_file(out, html ? page::to_html(report) : to_markdown(report.document));
  for (const Text& warning : report.document.warnings) {
    console::warning(to_plain(warning));
  }
  if (html && assets::chart_library().empty()) {
    console::warning("the report has no charts: install libjs-chart.js, and build again");
  }
  return Exit::done;
}

}  // namespace

Command report_command() {
  const auto out = std::make_shared<fs::path>();
  return {
      .name = "report",
      .summary = "Make one HTML or Markdown page of runs, cards or shards",
      .operands = "RUN.json...",
      .options = {{"-o", "FILE", "The page: a .html file that works offline, or a .md file",
                   [out](const std::string& value) { *out = value; }}},
      .run = [out](const Arguments& arguments) { return write_report(*out, arguments.operands); }};
}

}  // namespace gemmscope
