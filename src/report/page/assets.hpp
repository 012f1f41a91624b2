#pragma once

// The files that an HTML report carries, as the build found them.

#include <string_view>

namespace gemmscope::assets {

std::string_view style();
std::string_view script();
/// Empty in a build without Chart.js.
std::string_view chart_library();

}  // namespace gemmscope::assets
