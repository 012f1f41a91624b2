#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "bench/options/plugin_options.hpp"
#include "core/device_info.hpp"
#include "os/process.hpp"

namespace gemmscope {

/// Each plug-in's library. Sources that are not yet built in `folder` are compiled for `device`,
/// and what the compilers say goes to stderr as it is. Throws InputError.
std::vector<std::filesystem::path> build_plugins(std::span<const PluginFile> files,
                                                 const DeviceInfo& device,
                                                 const os::ScratchFolder& folder);

/// After `build_plugins`: a library itself, or a source with its headers written out. No two builds
/// of one source need be alike.
std::filesystem::path whole_code(const PluginFile& file, const os::ScratchFolder& folder);

}  // namespace gemmscope
