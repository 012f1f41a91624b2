#pragma once

// Text from a user's file, made unable to act on the terminal or the page that shows it.

#include <string>
#include <string_view>

namespace gemmscope {

/// One line of bounded length, with control characters spelled out as \xNN.
std::string printable(std::string_view text);

/// The same as a Markdown code span, since escapes would not stop GitHub from making links and
/// mentions. In a table's cell, `|` needs an escape even there.
std::string markdown_code(std::string_view text, bool in_table);

}  // namespace gemmscope
