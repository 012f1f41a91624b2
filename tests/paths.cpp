#include "paths.hpp"

#include <fmt/format.h>

#include <fstream>
#include <random>
#include <sstream>
#include <system_error>

#include "os/os.hpp"

namespace gemmscope::test {
namespace {

namespace fs = std::filesystem;

fs::path locate(const char* variable, const fs::path& usual, const fs::path& otherwise) {
  if (const auto chosen = os::get_env(variable)) return fs::absolute(*chosen);
  return fs::exists(usual) ? usual : otherwise;
}

}  // namespace

fs::path source_dir() {
  return locate("GEMMSCOPE_SOURCE_DIR", GEMMSCOPE_SOURCE_DIR, fs::current_path());
}

fs::path binary_dir() {
  return locate("GEMMSCOPE_BINARY_DIR", GEMMSCOPE_BINARY_DIR, source_dir() / "build");
}

fs::path data_dir() {
  return locate("GEMMSCOPE_TEST_DATA", source_dir() / "../shared/data", source_dir() / "data");
}

fs::path published_study() { return absolute(source_dir() / "docs/results/H200/study.json"); }

TempDir::TempDir() {
  do {
    path_ = fs::temp_directory_path() / fmt::format("gemmscope-{:08x}", std::random_device{}());
  } while (!fs::create_directory(path_));
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void write_file(const fs::path& path, std::string_view contents) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
}

}  // namespace gemmscope::test
