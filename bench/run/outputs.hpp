#pragma once

// A command claims each file that it will write before it does any work.

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/shards.hpp"
#include "io/file_kinds.hpp"
#include "os/write.hpp"

namespace gemmscope {

/// While it lives, no other run can claim its files.
class Outputs {
 public:
  /// A command that will write nothing, and only checks its options, needs no `locks`.
  explicit Outputs(std::vector<std::filesystem::path> inputs = {}, bool locks = true);

  /// Throws InputError, and changes nothing, if the file cannot be written, is an input, is claimed
  /// already by this run or another, or holds anything but `kind`. `option` is what named it.
  void claim(const std::filesystem::path& path, const std::string& option, const FileKind& kind);

  /// The same for a result file, which must not hold another shard than `shard`.
  void claim_results(const std::filesystem::path& path, const std::string& option,
                     const std::optional<Shard>& shard);

 private:
  struct Claim {
    std::filesystem::path path;
    std::string writer;
    std::unique_ptr<os::WriteLock> lock;
  };

  std::vector<std::filesystem::path> inputs_;
  std::vector<Claim> claims_;
  bool locks_;
};

}  // namespace gemmscope
