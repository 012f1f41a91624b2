#pragma once

// What a terminal report starts with. None of it reads results.

#include <string>

#include "core/results/run.hpp"
#include "report/document/document.hpp"
#include "report/render/style.hpp"

namespace gemmscope {

Paragraph device_line(const Run& run);
Blocks peak_lines(const Peaks& peaks);
/// The data and the timing that the context names.
Blocks setting_lines(const Run& run);
/// The device, its peaks, the setting, the idle power, and then what the columns mean.
Section full_header(const Run& run, const Paragraph& key);

/// For a first screen: a line each on the device, the data and the timing.
std::string format_screen_header(const Run& run, Style style);

/// The full header, for the tables of `format_group`.
std::string format_header(const Run& run, Style style);

}  // namespace gemmscope
