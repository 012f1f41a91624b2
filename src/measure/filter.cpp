#include "measure/filter.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"

namespace gemmscope {

Filter::Filter(const std::string& text) : negated_(text.starts_with('-')) {
  const std::string pattern = text.substr(negated_ ? 1 : 0);
  try {
    regex_.assign(pattern.empty() || pattern == "all" ? "." : pattern, std::regex::extended);
  } catch (const std::regex_error& error) {
    throw InputError(
        fmt::format("the filter '{}' is not a regular expression: {}", text, error.what()));
  }
}

bool Filter::passes(const std::string& name) const {
  return negated_ !=
         (std::regex_search(name, regex_) || std::regex_search(name + "/manual_time", regex_));
}

}  // namespace gemmscope
