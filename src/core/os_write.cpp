// Replaces files in one step.

#include "core/os_write.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>
#include <system_error>

#include "core/errors.hpp"
#include "core/os.hpp"

namespace gemmscope::os {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& path, int error) {
  throw InputError(
      fmt::format("cannot write '{}': {}", path.string(), std::generic_category().message(error)));
}

/// The file that `path` names once links are followed. It need not exist yet.
fs::path link_target(const fs::path& path) {
  constexpr int kMostLinks = 40;
  fs::path target = path;
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(target, ignored); ++links) {
    if (links == kMostLinks) cannot_write(path, ELOOP);
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

using Pieces = std::span<const std::string_view>;

/// Writes, flushes to the disk and closes. Returns 0 or the first error.
int write_and_close(int file, Pieces pieces) {
  int error = 0;
  for (std::string_view piece : pieces) {
    while (error == 0 && !piece.empty()) {
      const ssize_t written = write(file, piece.data(), piece.size());
      if (written >= 0) {
        piece.remove_prefix(static_cast<std::size_t>(written));
      } else if (errno != EINTR) {
        error = errno;
      }
    }
  }
  // Some file systems report a full disk only here. A pipe cannot be flushed, and says EINVAL.
  if (error == 0 && fsync(file) != 0 && errno != EINVAL) error = errno;
  if (close(file) != 0 && error == 0) error = errno;
  return error;
}

/// Makes a hidden file beside `target`, since a rename cannot cross file systems. Errors name
/// `path`.
fs::path write_beside(const fs::path& target, Pieces pieces, const fs::path& path) {
  fs::path temporary =
      target.parent_path() / fmt::format(".gemmscope-{}-{:08x}", getpid(), std::random_device{}());
  const int file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) cannot_write(path, errno);
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(file, old.st_mode & 0777U);
  if (const int error = write_and_close(file, pieces); error != 0) {
    unlink(temporary.c_str());
    cannot_write(path, error);
  }
  return temporary;
}

void check_target(const fs::path& path) {
  std::error_code ignored;
  if (path.empty()) cannot_write(path, ENOENT);
  if (fs::is_directory(path, ignored)) cannot_write(path, EISDIR);
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) cannot_write(path, errno);
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

void check_writable(const fs::path& path) {
  check_target(path);
  // Only a real write finds a full disk or a quota.
  constexpr std::array<std::string_view, 1> kProbe{"\n"};
  if (!is_stream(path)) unlink(write_beside(link_target(path), kProbe, path).c_str());
}

void replace_file(const fs::path& path, std::string_view contents) {
  replace_file_in_pieces(path, std::array{contents});
}

void replace_file_in_pieces(const fs::path& path, Pieces pieces) {
  check_target(path);
  if (is_stream(path)) {
    const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int error = file < 0 ? errno : write_and_close(file, pieces);
    if (error != 0) cannot_write(path, error);
    return;
  }
  const fs::path target = link_target(path);
  const fs::path temporary = write_beside(target, pieces, path);
  if (std::rename(temporary.c_str(), target.c_str()) != 0) {
    const int error = errno;
    unlink(temporary.c_str());
    cannot_write(path, error);
  }
}

}  // namespace gemmscope::os
