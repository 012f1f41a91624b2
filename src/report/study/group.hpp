#pragma once

// Every row of one case and size, which --verbose prints as soon as they are measured.

#include <span>
#include <string>

#include "core/results/run.hpp"
#include "report/document/document.hpp"
#include "report/render/style.hpp"

namespace gemmscope {

/// Whatever limited the device while the group ran; empty if nothing did.
Paragraph clock_note(std::span<const Row> group, const DeviceInfo& device);

/// The rows in the order given.
Section group_section(std::span<const Row> group, const Run& run);
std::string format_group(std::span<const Row> group, const Run& run, Style style);

}  // namespace gemmscope
