#pragma once

// Where tests find things. The environment variables GEMMSCOPE_SOURCE_DIR, GEMMSCOPE_BINARY_DIR and
// GEMMSCOPE_TEST_DATA override these, for programs that were built elsewhere.

#include <filesystem>
#include <string>
#include <string_view>

namespace gemmscope::test {

/// The checkout: the one that was built, or the current folder if that one is not on this machine.
std::filesystem::path source_dir();

/// The folder that holds `gemmscope`: the one that was built, or else `build` in the checkout.
std::filesystem::path binary_dir();

/// Real data sets, which are not in the repository. A test skips if what it needs is absent.
std::filesystem::path data_dir();

/// The published study of an H200.
std::filesystem::path published_study();

/// A new, empty folder that is removed with this object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
/// Makes any missing folders on the way.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace gemmscope::test
