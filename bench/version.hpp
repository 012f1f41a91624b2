#pragma once

#include <string_view>

namespace gemmscope {

std::string_view version();

/// The commit that was built, then "-dirty" if files differed from it. Empty outside a checkout.
std::string_view commit();

}  // namespace gemmscope
