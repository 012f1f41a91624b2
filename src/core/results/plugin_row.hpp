#pragma once

#include <string_view>

#include "core/results/row.hpp"

namespace gemmscope {

/// The label of a plug-in's row begins with this, in result files too.
inline constexpr std::string_view kPluginLabel = "plug-in";

inline bool is_plugin(const Row& row) { return row.label.starts_with(kPluginLabel); }

/// A plug-in is held to the peak of its precision's Tensor Cores, and may or may not use them.
inline bool has_unknown_unit(const Row& row) { return is_plugin(row) && is_tensor(row.unit); }

}  // namespace gemmscope
