#pragma once

#include <vector>

#include "study/candidate.hpp"
#include "study/options.hpp"
#include "study/tune_cache.hpp"

namespace gemmscope {

/// The ways for `kernel` to run the rig's layers, best first. A vendor has all of its own, by their
/// measured time. Ours has one: its cost model's first, or, with a `cache`, its fastest. Throws
/// Unsupported if there is none.
std::vector<Candidate> shortlist(const Kernel& kernel, const Rig& rig, const Timing& timing,
                                 TuneCache* cache);

}  // namespace gemmscope
