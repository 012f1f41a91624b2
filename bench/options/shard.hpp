#pragma once

#include <map>
#include <optional>
#include <string>

#include "analysis/shards.hpp"
#include "bench/command.hpp"

namespace gemmscope {

struct Case;

/// --shard, which stores in `shard`.
Option shard_option(std::optional<Shard>& shard);

/// Drops the other shards' groups, and returns what the run's context must say for `report` to
/// merge it. Throws InputError if any shard would be empty.
std::map<std::string, std::string> keep_shard(Case& study, const Shard& shard);

}  // namespace gemmscope
