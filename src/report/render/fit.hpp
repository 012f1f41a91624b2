#pragma once

// How a report is made to fit one screen: each part offers several forms, and gets the fullest one
// that there is room for.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/document/document.hpp"
#include "report/render/style.hpp"

namespace gemmscope {

/// Of 60 lines, two are left for notes on stderr.
inline constexpr std::size_t kScreenLines = 58;

/// A small, a middle and a large one.
inline constexpr std::size_t kSizesOnScreen = 3;

/// Who gets room first. A form that is `always` printed must be short whatever the run holds.
enum class Priority : std::uint8_t { always, highest, high, medium, low, lowest };

struct Form {
  Priority priority = Priority::always;
  Sections sections;
};

/// The briefest form first, and no priority above that of the form before it.
using ScreenPart = std::vector<Form>;

/// How many lines they take on a terminal.
std::size_t height_of(const Sections& sections);

/// The parts in their order. Among forms of one priority, those of earlier parts get room first.
std::string fit_screen(const std::vector<ScreenPart>& parts, std::size_t lines, Style style);

/// The tables lose their last rows until all fits.
std::string fit_tables(const Sections& sections, std::size_t lines, Style style);

/// At most `count` items, evenly spaced from the first to the last. One item is the last.
template <typename Thing>
std::vector<Thing> evenly_spaced(const std::vector<Thing>& items, std::size_t count) {
  if (items.size() <= count) return items;
  if (count == 1) return {items.back()};
  std::vector<Thing> chosen;
  chosen.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    chosen.push_back(items[((i * (items.size() - 1)) + ((count - 1) / 2)) / (count - 1)]);
  }
  return chosen;
}

/// Adds the forms that `form_of` gives for 1, 2 and so on of `items`: each a Section, or Sections.
void add_forms(ScreenPart& part, Priority priority, std::size_t items, const auto& form_of) {
  for (std::size_t shown = 1; shown <= items; ++shown) {
    part.push_back({priority, Sections{form_of(shown)}});
    if (height_of(part.back().sections) > kScreenLines) return;
  }
}

/// "... and 3 more rows."; empty if all were shown.
Paragraph more_line(std::size_t shown, std::size_t all, std::string_view noun);

/// The first `most` rows, and how many more `noun`s there are.
Blocks first_rows(Table table, std::size_t most, std::string_view noun);

}  // namespace gemmscope
