#include "report/render/html.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace gemmscope {
namespace {

using Json = nlohmann::json;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool acts = c == '<' || c == '>' || c == '&' || c == '"';
    safe += acts ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return safe;
}

std::string html_block(const Paragraph& paragraph) {
  if (paragraph.text.empty()) return {};
  return fmt::format("<p{}>{}</p>\n", paragraph.tone == Tone::dim ? " class=\"key\"" : "",
                     to_html(paragraph.lead + paragraph.text));
}

/// A cell is its text, or its text and the figure that it sorts by.
std::string html_block(const Table& table) {
  if (table.rows.empty()) return {};
  const Table whole = table.rectangular();
  Json data;
  for (const Column& column : whole.columns) {
    data["columns"].push_back(
        {{"heading", column.heading}, {"left", column.left}, {"help", column.help}});
  }
  for (const TableRow& row : whole.rows) {
    Json& cells = data["rows"].emplace_back(Json::array());
    for (const Text& cell : row.cells) {
      const std::string text = cell.blank() ? "" : to_plain(cell);
      cells.push_back(cell.value ? Json::array({text, *cell.value}) : Json(text));
    }
  }
  return fmt::format("<div class=\"table\"><script type=\"application/json\">{}</script></div>\n",
                     embedded_json(data));
}

}  // namespace

std::string to_html(const Sections& sections) {
  std::string html;
  for (const Section& section : sections) {
    html += section.id.empty() ? "<section>" : fmt::format("<section id=\"{}\">", section.id);
    if (!section.title.empty()) html += fmt::format("<h2>{}</h2>\n", to_html(section.title));
    for (const Block& block : section.blocks) {
      html += std::visit([](const auto& one) { return html_block(one); }, block);
    }
    html += "</section>\n";
  }
  return html;
}

std::string to_html(const Text& text) {
  std::string html;
  for (const auto& [words, origin] : text.pieces) {
    html += origin == Text::Origin::own ? escaped(words) : "<b>" + escaped(words) + "</b>";
  }
  return html;
}

std::string embedded_json(const Json& data) {
  std::string text;
  for (const char c : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace gemmscope
