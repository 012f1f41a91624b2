#pragma once

#include <span>
#include <string>

#include "report/style.hpp"
#include "study/study.hpp"

namespace gemmscope {

using HeaderFormat = std::string (*)(const Run& run, Style style);
using GroupFormat = std::string (*)(std::span<const Result> group, const Run& run, Style style);

/// Has `listener` print the first screen's header. If `verbose`, it prints the whole report's
/// header instead, and each group as soon as it is measured.
void print_as_it_runs(Listener& listener, bool verbose, HeaderFormat header, GroupFormat group);

}  // namespace gemmscope
