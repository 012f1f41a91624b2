#include "analysis/shards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <tuple>

#include "analysis/fleet.hpp"

namespace gemmscope {
namespace {

using Study = std::pair<std::string, std::size_t>;  // Its hash, and its number of shards.
using Parts = std::map<std::size_t, Run*>;          // By number.

std::size_t number_of(std::string_view text) {
  std::size_t number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  return end - text.data() == std::ssize(text) ? number : 0;
}

/// Where shards differ, as in their host, the merged run claims none of their values.
Context shared_context(const Parts& parts) {
  std::map<std::string, std::set<std::string>> values;
  for (const auto& [number, part] : parts) {
    for (const auto& [key, value] : part->context) values[key].insert(value);
  }
  Context context;
  for (const auto& [key, all] : values) {
    context[key] = all.size() == 1 ? *all.begin() : fmt::format("{} different", all.size());
  }
  context["date"] = parts.begin()->second->text_of("date");
  return context;
}

Run join(const Parts& parts, std::size_t count) {
  // A row's place in the whole study: its group's turn, then its shard.
  std::vector<std::tuple<std::size_t, std::size_t, std::size_t>> order;
  for (const auto& [number, part] : parts) {
    std::map<std::pair<std::string, std::string>, std::size_t> turns;
    for (std::size_t i = 0; i < part->rows.size(); ++i) {
      const Row& row = part->rows[i];
      order.emplace_back(turns.try_emplace({row.case_name, row.size}, turns.size()).first->second,
                         number, i);
    }
  }
  std::ranges::sort(order);

  Run whole = *parts.begin()->second;
  whole.context = shared_context(parts);
  whole.context[kShardKey] = fmt::format("{} of {} merged", parts.size(), count);
  whole.rows.clear();
  whole.stored_verdicts.clear();
  for (const auto& [turn, number, i] : order) {
    whole.rows.push_back(std::move(parts.at(number)->rows[i]));
  }
  for (const auto& [number, part] : parts) {
    std::ranges::move(part->stored_verdicts, std::back_inserter(whole.stored_verdicts));
  }
  return whole;
}

std::vector<MissingShards> missing_of(const std::vector<Run>& files) {
  std::map<Study, std::map<std::size_t, std::string>> present;
  for (const Run& file : files) {
    if (const auto shard = shard_of(file.text_of(kShardKey))) {
      present[{file.text_of(kStudyKey), shard->count}].emplace(shard->number, file.file);
    }
  }
  std::vector<MissingShards> missing;
  for (const auto& [study, names] : present) {
    MissingShards gap{.file = names.begin()->second, .count = study.second};
    for (std::size_t number = 1; number <= gap.count; ++number) {
      if (!names.contains(number)) gap.numbers.push_back(number);
    }
    if (!gap.numbers.empty()) missing.push_back(std::move(gap));
  }
  return missing;
}

}  // namespace

std::optional<Shard> shard_of(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const Shard shard{number_of(text.substr(0, slash)), number_of(text.substr(slash + 1))};
  if (shard.number < 1 || shard.number > shard.count || shard.count > kMostShards) {
    return std::nullopt;
  }
  return shard;
}

Merged merge_shards(std::vector<Run> files) {
  Merged merged{.missing = missing_of(files)};
  struct Whole {
    std::size_t place = 0;
    Parts parts;
  };
  std::map<std::tuple<Study, std::string, std::string>, Whole> wholes;
  for (Run& file : files) {
    const auto shard = shard_of(file.text_of(kShardKey));
    if (!shard) {
      merged.runs.push_back(std::move(file));
      continue;
    }
    const auto [whole, is_new] = wholes.try_emplace(
        {{file.text_of(kStudyKey), shard->count}, file.device.name, file.text_of(kCardKey)},
        Whole{.place = merged.runs.size()});
    if (is_new) merged.runs.emplace_back();
    Run*& part = whole->second.parts[shard->number];
    Run* other = &file;
    if (part == nullptr || part->text_of("date") <= file.text_of("date")) std::swap(part, other);
    if (other != nullptr) merged.superseded.push_back(other->file);
  }
  for (const auto& [key, whole] : wholes) {
    merged.runs[whole.place] = join(whole.parts, std::get<Study>(key).second);
  }
  return merged;
}

}  // namespace gemmscope
