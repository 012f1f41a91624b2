#include "os/os.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <future>
#include <iterator>

#include "input_error.hpp"
#include "paths.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;
using test::is_refused_with;
using test::read_file;
using test::TempDir;
using test::write_file;

auto file_count(const TempDir& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

/// While it lives, a write past `bytes` fails as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    static_cast<void>(std::signal(SIGXFSZ, handler_));
  }

 private:
  rlimit old_{};
  void (*handler_)(int);
};

TEST(ReplaceFile, KeepsALinkAndThePermissions) {
  const TempDir folder;
  write_file(folder / "real", "a longer old text");
  const auto permissions = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder / "real", permissions);
  fs::create_symlink("real", folder / "link");
  os::replace_file(folder / "link", "new");
  EXPECT_EQ(read_file(folder / "real"), "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(fs::status(folder / "real").permissions(), permissions);
  EXPECT_EQ(file_count(folder), 2);
}

TEST(ReplaceFile, AFailedWriteLeavesTheOldFile) {
  const TempDir folder;
  write_file(folder / "run", "old");
  const auto replace = [&] {
    const FileSizeLimit limit(10);
    os::replace_file(folder / "run", std::string(100, 'x'));
  };
  EXPECT_THAT(replace, is_refused_with("cannot write", "too large"));
  EXPECT_EQ(read_file(folder / "run"), "old");
  EXPECT_EQ(file_count(folder), 1);
}

TEST(ReplaceFile, WritesIntoAPipe) {
  const TempDir folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  os::check_writable(folder / "pipe");
  auto read = std::async(std::launch::async, read_file, folder / "pipe");
  os::replace_file(folder / "pipe", "through");
  EXPECT_EQ(read.get(), "through");
  EXPECT_TRUE(fs::is_fifo(folder / "pipe"));
}

TEST(CheckWritable, NamesTheCauseAndChangesNothing) {
  const TempDir folder;
  write_file(folder / "file", "old");
  fs::create_symlink("loop", folder / "loop");
  const auto checking = [](const fs::path& path) { return [path] { os::check_writable(path); }; };
  EXPECT_THAT(checking(folder.path()), is_refused_with("Is a directory"));
  EXPECT_THAT(checking(folder / "file/run"), is_refused_with("Not a directory"));
  EXPECT_THAT(checking(folder / "loop"), is_refused_with("symbolic links"));
  EXPECT_THAT(checking(""), is_refused_with("No such file"));
  const auto on_a_full_disk = [&] {
    const FileSizeLimit limit(0);
    os::check_writable(folder / "file");
  };
  EXPECT_THAT(on_a_full_disk, is_refused_with("too large"));
  os::check_writable(folder / "file");
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_EQ(file_count(folder), 2);
}

TEST(GroupLimits, TheTightestAncestorCounts) {
  const TempDir root;
  write_file(root / "proc/self/cgroup", "0::/outer/inner\n");
  const fs::path outer = root / "sys/fs/cgroup/outer";
  write_file(outer / "memory.max", "1000\n");
  write_file(outer / "memory.current", "700\n");
  write_file(outer / "memory.stat", "active_file 50\ninactive_file 300\n");
  write_file(outer / "cpu.max", "max 100000\n");
  write_file(outer / "inner/memory.max", "max\n");
  write_file(outer / "inner/cpu.max", "250000 100000\n");
  const os::GroupLimits limits = os::group_limits(root.path());
  EXPECT_EQ(limits.memory_bytes, 1000);
  EXPECT_EQ(limits.free_bytes, 600);
  EXPECT_EQ(limits.cpus, 2.5);
}

TEST(GroupLimits, ReadsTheFirstVersionToo) {
  const TempDir root;
  write_file(root / "proc/self/cgroup", "4:memory:/job\n2:cpu,cpuacct:/job\n");
  const fs::path groups = root / "sys/fs/cgroup";
  write_file(groups / "memory/job/memory.limit_in_bytes", "2000\n");
  write_file(groups / "memory/job/memory.usage_in_bytes", "2100\n");
  write_file(groups / "cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  write_file(groups / "cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write_file(groups / "cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  write_file(groups / "cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  const os::GroupLimits limits = os::group_limits(root.path());
  EXPECT_EQ(limits.memory_bytes, 2000);
  EXPECT_EQ(limits.free_bytes, 0);
  EXPECT_EQ(limits.cpus, 0.5);
}

TEST(GroupLimits, AreEmptyWithoutControlGroups) {
  const os::GroupLimits limits = os::group_limits(TempDir().path());
  EXPECT_FALSE(limits.memory_bytes || limits.free_bytes || limits.cpus);
}

TEST(Os, ReadsThisMachinesMemoryInBytes) {
  EXPECT_GT(os::available_memory_bytes(), std::size_t{1} << 26U);
  EXPECT_LE(os::available_memory_bytes(), os::total_memory_bytes());
}

TEST(Os, AnAbsentLibraryHasNoSymbols) {
  // To dlsym, a null library means all of them.
  EXPECT_EQ(os::find_symbol(os::load_library("libgemmscope-absent.so"), "malloc"), nullptr);
  EXPECT_NE(os::find_symbol(os::load_library("libc.so.6"), "malloc"), nullptr);
}

TEST(Os, TheCacheIsThatOfEveryDieInUse) {
  const TempDir root;
  for (int cpu = 0; cpu < 6; ++cpu) {
    const fs::path caches =
        root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu)) / "cache";
    write_file(caches / "index2/size", "1K\n");
    write_file(caches / "index2/shared_cpu_list", std::to_string(cpu));
    write_file(caches / "index3/size", "32K\n");
    write_file(caches / "index3/shared_cpu_list", "die " + std::to_string(cpu / 2));
  }
  EXPECT_EQ(os::cache_bytes_of(std::array{2, 3}, 2, root.path()), 32 * 1024);
  EXPECT_EQ(os::cache_bytes_of(std::array{0, 1, 2, 4}, 4, root.path()), 96 * 1024);
  EXPECT_EQ(os::cache_bytes_of(std::array{0, 1, 2, 4}, 2, root.path()), 64 * 1024);
}

}  // namespace
}  // namespace gemmscope
