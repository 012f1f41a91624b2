#pragma once

#include <vector>

#include "cases/gemm/candidate.hpp"
#include "cases/gemm/tune_cache.hpp"
#include "measure/session.hpp"

namespace gemmscope {

/// The ways for `kernel` to run the pool's layers, best first. A vendor has all of its own, by
/// their measured time. Ours has one: its cost model's first, or, with a `cache`, its fastest.
/// Throws Unsupported if there is none.
std::vector<Candidate> shortlist(const Kernel& kernel, const OperandPool& pool,
                                 const Session& session, TuneCache* cache);

/// The way to run them that has this label, with nothing timed. Throws Unsupported if there is
/// none.
Candidate labelled(const Kernel& kernel, const OperandPool& pool, const std::string& label);

}  // namespace gemmscope
