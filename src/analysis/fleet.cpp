#include "analysis/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "analysis/rows.hpp"

namespace gemmscope {
namespace {

/// What two files must share for their times to be compared.
std::string kind_of(const Run& file) {
  std::string kind = file.text_of(kCardKey).empty() ? "alone" : "together";
  for (const char* key : {"device", "device_cores", "timing_mode", "cache_mode", "fill", "tuned",
                          "hidden", "weights_hash", "scales", "calibration"}) {
    kind += '\n' + file.text_of(key);
  }
  return kind + '\n' + call_spacing(file);
}

/// Times by name, of one card.
using Times = std::map<std::string, double>;

void keep_least(Times& times, const std::string& name, double time) {
  double& least = times.try_emplace(name, time).first->second;
  least = std::min(least, time);
}

void add_rows(Times& times, const Run& file) {
  for (const Row& row : file.rows) {
    // A pipeline's time is as much the host's as the card's.
    if (is_timed(row) && is_steady(row) && !is_pipeline(row)) {
      keep_least(times, row.name(), row.time_us());
    }
  }
}

void add_ceilings(Times& times, const Run& file) {
  const Peaks ceilings = file.ceilings.value_or(Peaks{});
  if (ceilings.dram_gbps > 0) keep_least(times, "dram", 1 / ceilings.dram_gbps);
  for (const auto& [unit, peak] : ceilings.compute) {
    keep_least(times, std::string(name_of(unit)), 1 / peak.tflops);
  }
}

/// Of `sorted`, without one entry that equals `own`.
double median_of_others(const std::vector<double>& sorted, double own) {
  const auto gap = static_cast<std::size_t>(std::ranges::lower_bound(sorted, own) - sorted.begin());
  const auto other = [&](std::size_t i) { return sorted[i < gap ? i : i + 1]; };
  const std::size_t count = sorted.size() - 1;
  return (other((count - 1) / 2) + other(count / 2)) / 2;
}

/// Gives a speed to each of these peers that has none yet and shares a name with another.
void rate(std::span<Card> peers, const std::vector<Times>& times, bool are_rows) {
  std::map<std::string_view, std::vector<double>> all;
  for (const Times& own : times) {
    for (const auto& [name, time] : own) all[name].push_back(time);
  }
  for (auto& [name, values] : all) std::ranges::sort(values);
  for (std::size_t i = 0; i < peers.size(); ++i) {
    double logs = 0;
    std::size_t common = 0;
    for (const auto& [name, time] : times[i]) {
      if (all[name].size() < 2) continue;
      logs += std::log(median_of_others(all[name], time)) - std::log(time);
      ++common;
    }
    if (peers[i].speed || common == 0) continue;
    peers[i].speed = std::exp(logs / static_cast<double>(common));
    peers[i].common_rows = are_rows ? common : 0;
  }
}

std::vector<Card> peers_of(const std::vector<const Run*>& files) {
  std::vector<Card> peers;
  std::vector<Times> rows;
  std::vector<Times> ceilings;
  std::map<std::string, std::size_t> places;
  for (const Run* file : files) {
    const std::string& uuid = file->device.uuid;
    const std::string identity =
        uuid.empty() ? file->text_of("host_name") + file->text_of(kCardKey) : uuid;
    const auto [place, is_new] = places.try_emplace(identity, peers.size());
    if (is_new) {
      peers.push_back({.file = file});
      rows.emplace_back();
      ceilings.emplace_back();
    }
    add_rows(rows[place->second], *file);
    add_ceilings(ceilings[place->second], *file);
  }
  rate(peers, rows, true);
  rate(peers, ceilings, false);
  return peers;
}

double tflops_of(const Row& row) { return row.flops / row.time_us() / 1e6; }

std::vector<Throughput> throughput_of(const Ensemble& ensemble) {
  const Run& first = ensemble.alone != nullptr ? *ensemble.alone : *ensemble.together.front();
  std::map<std::string, std::vector<double>> rates;
  bool one_model = true;
  for (const Run* file : ensemble.together) {
    one_model = one_model && file->device.name == first.device.name;
    for (const Row& row : file->rows) {
      if (is_timed(row)) rates[row.name()].push_back(tflops_of(row));
    }
  }
  std::vector<Throughput> lines;
  for (const auto& group : groups_of(first.rows)) {
    const Row* best = fastest(group, [&](const Row& row) { return rates.contains(row.name()); });
    if (best == nullptr) continue;
    const std::vector<double>& cards = rates[best->name()];
    Throughput& line = lines.emplace_back(Throughput{
        .row = best->name(), .cards = cards.size(), .least_tflops = std::ranges::min(cards)});
    for (const double tflops : cards) line.total_tflops += tflops;
    if (ensemble.alone == nullptr || best->flops == 0) continue;
    line.alone_tflops = tflops_of(*best);
    if (one_model) {
      line.efficiency = line.total_tflops / (static_cast<double>(line.cards) * tflops_of(*best));
    }
  }
  return lines;
}

std::vector<std::string> absent_from(const Ensemble& ensemble) {
  std::set<std::string> present;
  for (const Run* file : ensemble.together) present.insert(file->text_of(kCardKey));
  const Run& first = ensemble.alone != nullptr ? *ensemble.alone : *ensemble.together.front();
  const std::string text = first.text_of(kCardsKey);
  std::uint8_t count = 0;  // So a damaged file cannot ask for billions.
  std::from_chars(text.data(), text.data() + text.size(), count);
  std::vector<std::string> absent;
  for (std::uint8_t card = 0; card < count && count > 1; ++card) {
    const std::string name = fmt::format("cuda:{}", card);
    if (!present.contains(name)) absent.push_back(name);
  }
  return absent;
}

}  // namespace

std::vector<Card> cards_of(std::span<const Run> files) {
  // A card that also ran together with its neighbours is judged there.
  std::set<std::string> launches;
  for (const Run& file : files) {
    if (!file.text_of(kCardKey).empty()) launches.insert(file.text_of(kLaunchKey));
  }
  std::map<std::string, std::vector<const Run*>> kinds;
  for (const Run& file : files) {
    if (file.text_of(kCardKey).empty() && launches.contains(file.text_of(kLaunchKey))) continue;
    if (!file.context.contains(kDryRunKey)) kinds[kind_of(file)].push_back(&file);
  }
  std::vector<Card> cards;
  for (const auto& [kind, alike] : kinds) {
    std::ranges::move(peers_of(alike), std::back_inserter(cards));
  }
  return cards;
}

std::vector<Ensemble> ensembles_of(std::span<const Run> files) {
  std::map<std::string, Ensemble> by_launch;
  for (const Run& file : files) {
    if (file.text_of(kLaunchKey).empty()) continue;
    Ensemble& ensemble = by_launch[file.text_of(kLaunchKey)];
    (file.text_of(kCardKey).empty() ? ensemble.alone : ensemble.together.emplace_back()) = &file;
  }
  std::vector<Ensemble> ensembles;
  for (auto& [launch, ensemble] : by_launch) {
    ensemble.absent = absent_from(ensemble);
    ensemble.throughput = throughput_of(ensemble);
    ensembles.push_back(std::move(ensemble));
  }
  return ensembles;
}

}  // namespace gemmscope
