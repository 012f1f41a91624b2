#include "io/json_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

/// In pieces, since a pipe has no size to ask for and may have no end.
std::string read_text(const std::filesystem::path& path, std::size_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(std::generic_category().message(errno));
  std::string text;
  std::array<char, 65536> piece{};
  while (file) {
    file.read(piece.data(), piece.size());
    if (file.bad()) throw InputError(std::generic_category().message(errno));
    const auto count = static_cast<std::size_t>(file.gcount());
    if (text.size() + count > most_bytes) {
      throw InputError(fmt::format("it is larger than {} MiB", most_bytes >> 20U));
    }
    text.append(piece.data(), count);
  }
  return text;
}

/// Of the string that `text` starts with, quotes included; all of `text` if it never ends.
std::size_t string_length(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

/// Of the NaN or infinity that `text` starts with; 0 if there is none.
std::size_t non_finite_length(std::string_view text) {
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  for (const std::string_view word : {"NaN", "Infinity", "nan", "inf"}) {
    if (text.substr(sign).starts_with(word)) return sign + word.size();
  }
  return 0;
}

/// Keeps every line where it is, so that the parser's complaints point into the user's file.
std::string strict_json(std::string_view text, const JsonLimits& limits) {
  std::string strict;
  strict.reserve(text.size());
  std::size_t depth = 0;
  std::size_t values = 0;
  while (!text.empty()) {
    if (const std::size_t length = non_finite_length(text); length > 0) {
      strict += "null";
      text.remove_prefix(length);
      continue;
    }
    const char first = text.front();
    const bool opens = first == '[' || first == '{';
    if (opens && ++depth > limits.depth) {
      throw InputError(fmt::format("it is nested more than {} levels deep", limits.depth));
    }
    if ((first == ']' || first == '}') && depth > 0) --depth;
    if ((opens || first == ',') && ++values > limits.values) {
      throw InputError(fmt::format("it holds more than {} values", limits.values));
    }
    const std::size_t length = first == '"' ? string_length(text) : 1;
    strict += text.substr(0, length);
    text.remove_prefix(length);
  }
  return strict;
}

}  // namespace

nlohmann::json read_json_file(const std::filesystem::path& path, const JsonLimits& limits) {
  const std::string text = strict_json(read_text(path, limits.bytes), limits);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) throw InputError("it is empty");
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    // The library's own message quotes the token, which may be megabytes of anything.
    if (error.byte > text.size()) throw InputError("it is cut short: the JSON does not end");
    const auto before = std::string_view(text).substr(0, std::max<std::size_t>(error.byte, 1) - 1);
    throw InputError(
        fmt::format("line {} is not JSON in UTF-8", std::ranges::count(before, '\n') + 1));
  } catch (const nlohmann::json::out_of_range&) {
    throw InputError("it holds a number too large for a double");
  }
}

}  // namespace gemmscope
