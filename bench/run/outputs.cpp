#include "bench/run/outputs.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/errors.hpp"
#include "os/os.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_output(const fs::path& path, std::string_view reason) {
  throw InputError(fmt::format("cannot write '{}': {}", path.string(), reason));
}

bool would_replace_contents(const fs::path& path) {
  std::error_code absent;
  return !os::is_written_in_place(path) && !fs::is_empty(path, absent) && !absent;
}

}  // namespace

Outputs::Outputs(std::vector<fs::path> inputs, bool locks)
    : inputs_(std::move(inputs)), locks_(locks) {
  claims_.push_back({.path = "/dev/stdout", .writer = "stdout"});
  claims_.push_back({.path = "/dev/stderr", .writer = "stderr"});
}

void Outputs::claim(const fs::path& path, const std::string& option, const FileKind& kind) {
  for (const fs::path& input : inputs_) {
    if (std::error_code absent;
        fs::is_regular_file(input, absent) && os::is_same_file(input, path)) {
      refuse_output(path, "it is one of the inputs");
    }
  }
  os::check_writable(path);
  const bool in_place = os::is_written_in_place(path);
  for (const Claim& other : claims_) {
    // What is written in place follows what came before.
    if ((in_place && os::is_written_in_place(other.path)) || !os::is_same_file(path, other.path)) {
      continue;
    }
    refuse_output(path, other.writer == option
                            ? option + " names it twice"
                            : fmt::format("{} and {} both go to it", other.writer, option));
  }
  claims_.push_back({.path = path, .writer = option});
  if (locks_ && !in_place) claims_.back().lock = std::make_unique<os::WriteLock>(path);
  if (would_replace_contents(path) && !kind.is_in(path)) {
    refuse_output(path,
                  fmt::format("it holds something other than {}; remove it, or name another file",
                              kind.name));
  }
}

void Outputs::claim_results(const fs::path& path, const std::string& option,
                            const std::optional<Shard>& shard) {
  claim(path, option, kResultFile);
  if (!shard || !would_replace_contents(path)) return;
  const std::string held = shard_in(path);
  const auto other = shard_of(held);
  if (other && (other->number != shard->number || other->count != shard->count)) {
    refuse_output(path, fmt::format("it holds shard {}; give each shard a file of its own", held));
  }
}

}  // namespace gemmscope
