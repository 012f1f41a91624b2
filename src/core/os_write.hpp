#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace gemmscope::os {

/// As `replace_file`, with the pieces one after another: large arrays need no copy.
void replace_file_in_pieces(const std::filesystem::path& path,
                            std::span<const std::string_view> pieces);

}  // namespace gemmscope::os
