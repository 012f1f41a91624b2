#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "report/document/document.hpp"

namespace gemmscope {

std::string to_markdown(const Document& document);
std::string to_markdown(const Text& text);

/// The headings with their rule, then each row; all end with a newline.
std::vector<std::string> markdown_lines(const Table& table);

/// What starts a warning's paragraph.
inline constexpr const char* kMarkdownWarning = "> **Warning:** ";

/// `body`, which a reader must click on `summary` to see.
std::string folded(const std::string& summary, const std::string& body);

}  // namespace gemmscope
