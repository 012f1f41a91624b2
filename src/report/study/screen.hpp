#pragma once

// The first screen, which is all that a command prints without --verbose. Print
// `format_screen_header` when the run starts, and the rest when it ends.

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "analysis/rows.hpp"
#include "report/render/fit.hpp"

namespace gemmscope {

/// For `mlp` and `gemm`. With the header, it has at most `lines`.
std::string format_screen(const Run& run, Style style, std::size_t lines = kScreenLines);

/// For any command: its own parts, and then the wrong rows and the counts.
std::string format_screen_of(std::vector<ScreenPart> parts, const Run& run, Style style,
                             std::size_t lines = kScreenLines);

/// The sections of as many groups as fit, evenly spaced, and then `key`.
ScreenPart groups_part(const CaseGroups& groups,
                       const std::function<Section(std::span<const Row>)>& section_of,
                       const Paragraph& key = {});

}  // namespace gemmscope
