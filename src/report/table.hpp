#pragma once

// The whole terminal report. Print the header, each group as it is measured, then the summary.

#include <span>
#include <string>

#include "core/results/run.hpp"
#include "report/style.hpp"

namespace gemmscope {

std::string format_peaks(const Peaks& peaks);

/// For a first screen: a line each on the device, the data and the timing. Reads no results.
std::string format_screen_header(const Run& run, Style style);

/// The device, its peaks, and the data and timing that the context names. Reads no results.
std::string format_setting(const Run& run, Style style);
/// The same, and what the columns of `format_group` mean.
std::string format_header(const Run& run, Style style);

/// The `line` of a table for a row that has no time, with the reason.
std::string untimed_line(const Row& row, const std::string& line, Style style);

/// Whatever limited the device while the group ran; empty if nothing did.
std::string clock_note(std::span<const Row> group, const DeviceInfo& device);

/// The rows of one case and size, in the order given, after an empty line and a heading.
std::string format_group(std::span<const Row> group, const Run& run, Style style);

}  // namespace gemmscope
