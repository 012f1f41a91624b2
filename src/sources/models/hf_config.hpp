#pragma once

#include <filesystem>

#include "sources/source.hpp"

namespace gemmscope::sources {

/// Reads a Hugging Face config.json as a model. Throws InputError with the cause alone, and names
/// an architecture that is not understood.
Source read_hf_config(const std::filesystem::path& path);

}  // namespace gemmscope::sources
