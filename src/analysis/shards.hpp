#pragma once

// A study in parts. Its groups are dealt out in turn, so that each part gets large and small ones.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/run.hpp"

namespace gemmscope {

struct Shard {
  std::size_t number = 1;  ///< From 1.
  std::size_t count = 1;

  [[nodiscard]] bool has(std::size_t group) const { return group % count == number - 1; }
};

inline constexpr std::size_t kMostShards = 100'000;

// Keys of a run's context: "I/N", and a hash that all shards of one study share.
inline constexpr const char* kShardKey = "shard";
inline constexpr const char* kStudyKey = "shard_study";

/// Reads "I/N"; empty unless 1 <= I <= N <= kMostShards.
std::optional<Shard> shard_of(std::string_view text);

struct MissingShards {
  std::string file;  ///< One of the study's that is there.
  std::size_t count = 0;
  std::vector<std::size_t> numbers;
};

struct Merged {
  std::vector<Run> runs;
  std::vector<MissingShards> missing;
  std::vector<std::string> superseded;  ///< Files whose shard was run again later.
};

/// Makes one run of the shards that one model of device ran, with its groups in their first order.
/// Other files stay as they are.
Merged merge_shards(std::vector<Run> files);

}  // namespace gemmscope
