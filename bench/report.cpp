// gemmscope report: result files as one page.

#include "page/report.hpp"

#include <fmt/format.h>

#include <memory>
#include <set>

#include "bench/command.hpp"
#include "bench/console.hpp"
#include "bench/values.hpp"
#include "core/errors.hpp"
#include "core/os.hpp"
#include "io/read_run.hpp"
#include "page/assets.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;

/// Such a page is about 100 MB.
constexpr std::size_t kMostRows = 200'000;

bool is_html(const fs::path& path) {
  if (path.empty()) throw InputError("report needs -o FILE.html or -o FILE.md");
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".html" || extension == ".htm") return true;
  if (extension == ".md" || extension == ".markdown") return false;
  throw InputError(fmt::format("cannot write '{}': a report ends in .html or .md", path.string()));
}

std::vector<SavedRun> read_files(const std::vector<std::string>& names, const fs::path& out) {
  if (names.empty()) throw InputError("report needs a result file, as --out FILE.json writes");
  std::vector<SavedRun> files;
  std::set<fs::path> seen;
  std::size_t rows = 0;
  for (const std::string& name : names) {
    std::error_code ignored;
    if (fs::equivalent(name, out, ignored)) {
      throw InputError(fmt::format("cannot write '{}': it is one of the inputs", out.string()));
    }
    // Patterns may overlap, and a card must not count twice.
    if (!seen.insert(fs::absolute(name, ignored).lexically_normal()).second) continue;
    rows += files.emplace_back(read_run(name)).rows.size();
    if (rows > kMostRows) {
      throw InputError(fmt::format("a report holds at most {} rows: give fewer files", kMostRows));
    }
  }
  return files;
}

Exit write_report(const fs::path& out, const std::vector<std::string>& names) {
  const bool html = is_html(out);
  os::check_writable(out);
  const page::Report report = page::make_report(read_files(names, out));
  os::replace_file(out, html ? page::to_html(report) : page::to_markdown(report.document));
  for (const page::Sentence& warning : report.document.warnings) {
    console::warning(page::to_plain(warning));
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
