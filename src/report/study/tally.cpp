#include "report/study/tally.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "analysis/rows.hpp"
#include "core/results/plugin_row.hpp"
#include "report/document/quoting.hpp"
#include "report/names.hpp"

namespace gemmscope {
namespace {

using RowSet = std::vector<const Row*>;

/// The rows with each key, in the order of their first appearance. A row with no key is left out.
std::vector<RowSet> sets_by(const Run& run, const auto& key_of) {
  std::vector<RowSet> sets;
  std::map<std::string, std::size_t> places;
  for (const Row& row : run.rows) {
    const std::string key = key_of(row);
    if (key.empty()) continue;
    const auto [place, is_new] = places.try_emplace(key, sets.size());
    if (is_new) sets.emplace_back();
    sets[place->second].push_back(&row);
  }
  return sets;
}

Paragraph noise_note(const Run& run) {
  std::vector<std::string> parts;
  if (const auto noisy = std::ranges::count_if(run.rows, is_noisy); noisy > 0) {
    parts.push_back(
        fmt::format("the spread is over {:.0f}% in {} of the rows", 100 * kNoisySpread, noisy));
  }
  if (const auto crowded = std::ranges::count_if(run.rows, is_crowded); crowded > 0) {
    parts.push_back(fmt::format("other processes held up {} of the rows", crowded));
  }
  if (run.context.contains(kSharedKey)) {
    parts.emplace_back("another process was on this GPU, and may have slowed any row");
  }
  if (parts.empty()) return {};
  return headed("Noisy: ", fmt::format("{}.", fmt::join(parts, "; ")));
}

std::string row_counts(const Run& run) {
  const auto count = [&](Status status) {
    return std::ranges::count(run.rows, status, &Row::status);
  };
  const auto emulated = count(Status::accuracy_only);
  return fmt::format("Rows: {} verified, {}{} skipped, {} wrong.", count(Status::ok),
                     emulated > 0 ? fmt::format("{} accuracy-only, ", emulated) : "",
                     count(Status::skipped), count(Status::wrong));
}

Blocks wrong_lines(const Run& run) {
  Blocks lines;
  for (const Row& row : run.rows) {
    if (row.status != Status::wrong) continue;
    lines.emplace_back(headed("WRONG: ", row.name() + ": " + row.reason, Tone::bad));
  }
  return lines;
}

/// Up to `most` kernels, each with up to as many of its sizes, and the reason at the first.
Blocks folded_wrong_lines(const std::vector<RowSet>& kernels, std::size_t most) {
  constexpr std::size_t kLongestReason = 80;
  Blocks lines;
  for (const RowSet& rows : std::span(kernels).first(std::min(most, kernels.size()))) {
    std::vector<std::string> sizes;
    for (const Row* row : std::span(rows).first(std::min(most, rows.size()))) {
      sizes.push_back(row->group_name());
    }
    if (rows.size() > most) sizes.back() += fmt::format(" and {} more", rows.size() - most);
    lines.emplace_back(
        headed("WRONG: ",
               fmt::format("{} at {}: {}", row_title(*rows[0]), fmt::join(sizes, ", "),
                           shortened(rows[0]->reason, kLongestReason)),
               Tone::bad));
  }
  lines.emplace_back(prose(more_line(most, kernels.size(), "wrong kernel").text, Tone::bad));
  return lines;
}

}  // namespace

Blocks tally_lines(const Run& run) {
  Blocks lines = wrong_lines(run);
  lines.emplace_back(prose(row_counts(run), lines.empty() ? Tone::plain : Tone::bad));
  lines.emplace(lines.begin(), noise_note(run));
  return lines;
}

ScreenPart tally_part(const Run& run) {
  const std::vector<RowSet> kernels = sets_by(run, [](const Row& row) {
    return row.status == Status::wrong ? row.precision + ' ' + row.kernel : "";
  });
  const Blocks counts{noise_note(run), prose(row_counts(run) + " --verbose prints every row.")};
  const auto with = [&](Blocks wrong) {
    Section section{.blocks = std::move(wrong)};
    section.add(counts);
    return Sections{section};
  };
  ScreenPart part{{Priority::always, with(folded_wrong_lines(kernels, 1))}};
  if (kernels.empty()) return part;
  for (const std::size_t most : {std::size_t{3}, std::size_t{8}, run.rows.size()}) {
    part.push_back({Priority::highest, with(folded_wrong_lines(kernels, most))});
  }
  // A few rows deserve their whole reasons more than a table does its length.
  constexpr std::size_t kFewLines = 12;
  const Section each{.blocks = wrong_lines(run), .continues = true};
  part.push_back(
      {height_of({each}) <= kFewLines ? Priority::highest : Priority::lowest, with(each.blocks)});
  return part;
}

ScreenPart skipped_part(const Run& run) {
  constexpr std::size_t kMostReasons = 3;
  const auto kernel_key = [](const Row& row) { return row.group_name() + '/' + row.kernel; };
  std::set<std::string> ran;
  for (const Row& row : run.rows) {
    if (row.status != Status::skipped) ran.insert({row.group_name(), kernel_key(row)});
  }
  const std::vector<RowSet> reasons = sets_by(run, [&](const Row& row) {
    return ran.contains(is_plugin(row) ? kernel_key(row) : row.group_name()) ? "" : row.reason;
  });
  ScreenPart part;
  Section section;
  add_forms(part, Priority::high, std::min(reasons.size(), kMostReasons), [&](std::size_t shown) {
    const RowSet& rows = reasons[shown - 1];
    const std::string more = rows.size() > 1 ? fmt::format(" and {} more", rows.size() - 1) : "";
    section.add(headed("Skipped: ", fmt::format("{}{}: {}", rows[0]->name(), more, rows[0]->reason),
                       Tone::dim));
    return section;
  });
  return part;
}

}  // namespace gemmscope
