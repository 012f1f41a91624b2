// Replaces files in one step, and writes to pipes and descriptors in place.

#include "os/write.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <random>
#include <system_error>

#include "core/errors.hpp"
#include "core/numeric/hash.hpp"
#include "os/os.hpp"

namespace gemmscope::os {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& path, int error) {
  throw InputError(
      fmt::format("cannot write '{}': {}", path.string(), std::generic_category().message(error)));
}

/// Whether `path` is an entry of /proc/PID/fd, where /dev/fd and /dev/stdout lead.
bool is_descriptor(const fs::path& path) {
  std::error_code ignored;
  const fs::path folder = fs::canonical(fs::absolute(path, ignored).parent_path(), ignored);
  return folder.filename() == "fd" && folder.string().starts_with("/proc/");
}

/// The file or the descriptor that `path` names once links are followed. It need not exist yet.
fs::path link_target(const fs::path& path) {
  constexpr int kMostLinks = 40;
  fs::path target = path;
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(target, ignored) && !is_descriptor(target); ++links) {
    if (links == kMostLinks) cannot_write(path, ELOOP);
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

/// The number of the descriptor that `path` names, if it is one of this process's.
std::optional<int> own_descriptor(const fs::path& path) {
  const fs::path target = link_target(path);
  std::error_code ignored;
  if (!fs::equivalent(target.parent_path(), "/proc/self/fd", ignored)) return std::nullopt;
  const std::string name = target.filename().string();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number;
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
      } else if (errno == EAGAIN) {
        pollfd room{.fd = file, .events = POLLOUT, .revents = 0};
        poll(&room, 1, -1);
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

/// A copy of a descriptor shares its position, so what was written to it before stays.
void write_in_place(const fs::path& path, Pieces pieces) {
  const auto own = own_descriptor(path);
  const int file =
      own ? fcntl(*own, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const int error = file < 0 ? errno : write_and_close(file, pieces);
  if (error != 0) cannot_write(path, error);
}

/// A hidden name beside the file, since a rename cannot cross file systems.
fs::path draft_path(const fs::path& path) {
  return link_target(path).parent_path() /
         fmt::format(".gemmscope-{}-{:08x}", getpid(), std::random_device{}());
}

/// With the permissions of `path`, which errors name.
void write_draft(const fs::path& draft, Pieces pieces, const fs::path& path) {
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) cannot_write(path, errno);
  if (struct stat old{}; stat(path.c_str(), &old) == 0) fchmod(file, old.st_mode & 0777U);
  if (const int error = write_and_close(file, pieces); error != 0) cannot_write(path, error);
}

void check_target(const fs::path& path) {
  std::error_code ignored;
  if (path.empty()) cannot_write(path, ENOENT);
  if (fs::is_directory(path, ignored)) cannot_write(path, EISDIR);
  if (const auto own = own_descriptor(path)) {
    // One that closes on exec was not handed to this program, but opened by it.
    if (fcntl(*own, F_GETFD) != 0 || (fcntl(*own, F_GETFL) & O_ACCMODE) == O_RDONLY) {
      cannot_write(path, EBADF);
    }
  } else if (access(path.c_str(), W_OK) != 0 && (errno != ENOENT || is_descriptor(path))) {
    cannot_write(path, errno);
  }
}

/// Its name is a hash, since the file's own may be as long as a name can be.
fs::path lock_path(const fs::path& path) {
  const fs::path target = link_target(path);
  std::uint64_t hash = 0;
  for (const char c : target.filename().string()) {
    hash = split_mix(hash, static_cast<unsigned char>(c));
  }
  return target.parent_path() / fmt::format(".gemmscope-{:016x}.lock", hash);
}

bool is_unlinked(int file) {
  struct stat status{};
  return fstat(file, &status) != 0 ? errno == ESTALE : status.st_nlink == 0;
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

bool is_written_in_place(const fs::path& path) {
  return is_stream(path) || is_descriptor(link_target(path));
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  if (fs::exists(a, absent)) return fs::equivalent(a, b, absent);
  const fs::path first = fs::absolute(link_target(a), absent);
  const fs::path second = fs::absolute(link_target(b), absent);
  return first.filename() == second.filename() &&
         fs::equivalent(first.parent_path(), second.parent_path(), absent);
}

void check_writable(const fs::path& path) {
  check_target(path);
  if (is_written_in_place(path)) return;
  // Only a real write finds a full disk or a quota.
  constexpr std::array<std::string_view, 1> kProbe{"\n"};
  const TemporaryPath draft(draft_path(path));
  write_draft(draft.get(), kProbe, path);
}

void replace_file(const fs::path& path, std::string_view contents) {
  replace_file_in_pieces(path, std::array{contents});
}

void replace_file_in_pieces(const fs::path& path, Pieces pieces) {
  check_target(path);
  if (is_written_in_place(path)) {
    write_in_place(path, pieces);
    return;
  }
  const TemporaryPath draft(draft_path(path));
  write_draft(draft.get(), pieces, path);
  if (std::rename(draft.get().c_str(), link_target(path).c_str()) != 0) cannot_write(path, errno);
}

WriteLock::WriteLock(const fs::path& path) {
  const fs::path name = lock_path(path);
  // Its last holder may remove the file between the opening and the locking.
  do {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = open(name.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    // It may be another user's.
    if (descriptor_ < 0) descriptor_ = open(name.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor_ < 0) return;
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(descriptor_);
      throw InputError(fmt::format("cannot write '{}': another run is writing it", path.string()));
    }
  } while (is_unlinked(descriptor_));
  file_.emplace(name);
}

WriteLock::~WriteLock() {
  file_.reset();
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace gemmscope::os
