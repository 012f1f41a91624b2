#pragma once

#include <span>
#include <string>

#include "report/style.hpp"
#include "cases/gemm/study.hpp"

namespace gemmscope {

using HeaderFormat = std::string (*)(const Run& run, Style style);
using GroupFormat = std::string (*)(std::span<const Row> group, const Run& run, Style style);

/// Has `observer` print the first screen's header. If `verbose`, it prints the whole report's
/// header instead, and each group as soon as it is measured.
void print_as_it_runs(Observer& observer, bool verbose, HeaderFormat header, GroupFormat group);

}  // namespace gemmscope
