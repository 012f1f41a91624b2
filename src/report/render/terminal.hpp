#pragma once

#include <string>
#include <vector>

#include "report/document/document.hpp"
#include "report/render/style.hpp"

namespace gemmscope {

/// Each section starts with an empty line, unless it `continues`.
std::string to_terminal(const Sections& sections, Style style);

/// The line of headings, then a line for each row, padded and with no newline.
std::vector<std::string> align(const Table& table);

}  // namespace gemmscope
