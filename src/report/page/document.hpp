#pragma once

// A report's words and tables, before they have a format.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/style.hpp"

namespace gemmscope::page {

/// Whatever came from a file is `quoted`, so that each format can keep it from acting as markup.
struct Text {
  std::string text;
  bool quoted = false;
  std::optional<double> figure;  ///< In a table, what it sorts by.
};

Text quote(std::string_view text);
/// `text`, or an empty cell if there is no such figure.
Text figure(std::optional<double> value, std::string text);

using Sentence = std::vector<Text>;

struct Table {
  std::vector<std::string> headings;
  std::vector<std::vector<Text>> rows;  ///< Each has a cell for every heading.

  void drop_empty_columns();
  [[nodiscard]] bool holds_figures(std::size_t column) const;
};

struct Section {
  std::string id;
  std::string title;
  std::vector<Sentence> sentences;
  Table table;      ///< May have no rows.
  std::string key;  ///< What its columns mean.
};

struct Document {
  std::vector<Sentence> warnings;
  std::vector<Section> findings;  ///< These come before the charts,
  std::vector<Section> details;   ///< and these after.
};

std::string to_plain(const Sentence& sentence);
/// With `lines`, the tables lose their last rows until all fits.
std::string to_terminal(std::span<const Section> sections, Style style,
                        std::optional<std::size_t> lines = std::nullopt);
std::string to_markdown(const Document& document);

}  // namespace gemmscope::page
