#pragma once

#include <vector>

#include "cases/gemm/candidate.hpp"
#include "measure/options.hpp"
#include "cases/gemm/tune_cache.hpp"

namespace gemmscope {

/// The ways for `kernel` to run the pool's layers, best first. A vendor has all of its own, by their
/// measured time. Ours has one: its cost model's first, or, with a `cache`, its fastest. Throws
/// Unsupported if there is none.
std::vector<Candidate> shortlist(const Kernel& kernel, const OperandPool& pool, const Timing& timing,
                                 TuneCache* cache);

}  // namespace gemmscope
