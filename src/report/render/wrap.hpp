#pragma once

// Text broken into a terminal's lines, and made inert.

#include <cstddef>
#include <string>
#include <string_view>

namespace gemmscope {

/// `lead`, then `text` broken into lines of kReportWidth that all start below its first character.
std::string wrap(std::string_view lead, std::string_view text);

/// A line of a header, as `labelled` lays it out.
std::string field(std::string_view name, std::string_view text);

/// `line` without its trailing blanks.
std::string_view trimmed(std::string_view line);

std::size_t count_lines(std::string_view text);

}  // namespace gemmscope
