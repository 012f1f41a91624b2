#include "report/page/fleet.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/fleet.hpp"
#include "report/text.hpp"

namespace gemmscope::page {
namespace {

/// "node7 cuda:1 GPU-1ac9928d": enough of the UUID to find it in nvidia-smi -L.
Text card_name(const Run& file) {
  std::vector parts{file.text_of("host_name"), file.text_of(kCardKey),
                    file.device.uuid.substr(0, 12)};
  std::erase(parts, "");
  return quote(fmt::format("{}", fmt::join(parts, " ")));
}

Text share(std::optional<double> value) {
  return figure(value, fmt::format("{:.1f}%", 100 * value.value_or(0)));
}

Text tflops(std::optional<double> value) {
  return figure(value, format_number(value.value_or(0), 3, 4));
}

std::string grounds(const Card& card) {
  if (card.common_rows == 0) return "measured ceilings";
  return fmt::format("{} row{}", card.common_rows, card.common_rows == 1 ? "" : "s");
}

void add_cards(Document& document, std::vector<Card> cards) {
  if (std::ranges::none_of(cards, [](const Card& card) { return card.speed.has_value(); })) return;
  std::ranges::stable_partition(cards, &Card::slow);
  Section section{.id = "cards",
                  .title = "Cards",
                  .table = {.headings = {"Card", "Model", "Speed", "From", "Finding"}},
                  .key =
                      "Speed: against the median of the other cards of its model, as a "
                      "geometric mean. A card is slow if it is more than 5% behind."};
  for (const Card& card : cards) {
    section.table.rows.push_back({card_name(*card.file),
                                  quote(card.file->device.name),
                                  share(card.speed),
                                  {card.speed ? grounds(card) : "no peer"},
                                  {card.slow() ? "slow" : ""}});
    if (!card.slow()) continue;
    document.warnings.push_back({{"the card "},
                                 card_name(*card.file),
                                 {fmt::format(" is {:.1f}% behind its peers, in {}",
                                              100 * (1 - card.speed.value()), grounds(card))}});
  }
  section.table.drop_empty_columns();
  document.findings.push_back(std::move(section));
}

void add_scaling(Document& document, const std::vector<Ensemble>& ensembles) {
  Section section{
      .id = "scaling",
      .title = "All cards together",
      .table = {.headings = {"Host", "Row", "Cards", "Alone", "Slowest", "Total", "Efficiency"}},
      .key =
          "TFLOPS of each size's fastest row: on one card alone, on the slowest card while all "
          "ran, and on all of them. Efficiency: the total over that of as many cards alone."};
  for (const Ensemble& ensemble : ensembles) {
    const Run& file = ensemble.alone != nullptr ? *ensemble.alone : *ensemble.together.front();
    const Text host = quote(file.text_of("host_name"));
    if (!ensemble.absent.empty()) {
      document.warnings.push_back(
          {{fmt::format("there are no results from {} on ", fmt::join(ensemble.absent, ", "))},
           host});
    }
    for (const Throughput& line : ensemble.throughput) {
      section.table.rows.push_back({ensembles.size() > 1 ? host : Text{}, quote(line.row),
                                    figure(line.cards, std::to_string(line.cards)),
                                    tflops(line.alone_tflops), tflops(line.least_tflops),
                                    tflops(line.total_tflops), share(line.efficiency)});
    }
  }
  section.table.drop_empty_columns();
  if (!section.table.rows.empty()) document.findings.push_back(std::move(section));
}

/// "2,5-9", as sbatch's --array takes them.
std::string ranges_text(const std::vector<std::size_t>& numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
  }
  return text;
}

}  // namespace

Document fleet_document(std::span<const Run> files) {
  Document document;
  add_cards(document, cards_of(files));
  add_scaling(document, ensembles_of(files));
  return document;
}

std::vector<Sentence> shard_warnings(const Merged& merged) {
  std::vector<Sentence> warnings;
  for (const MissingShards& gap : merged.missing) {
    const bool one = gap.numbers.size() == 1;
    warnings.push_back(
        {{fmt::format("shard{} {} of {} {} missing from the study of ", one ? "" : "s",
                      ranges_text(gap.numbers), gap.count, one ? "is" : "are")},
         quote(gap.file)});
  }
  for (const std::string& file : merged.superseded) {
    warnings.push_back({quote(file), {" is left out, since its shard was run again"}});
  }
  return warnings;
}

}  // namespace gemmscope::page
