#pragma once

// The checks that a plug-in passes before those of every kernel. They tell its ways of looking
// faster than it is from each other, and from a plain wrong result.

#include "study/escort.hpp"
#include "study/reference.hpp"
#include "study/rig.hpp"

namespace gemmscope {

struct Vetted {
  Fault fault;
  Unit bound = Unit::fp32;  ///< The unit whose error bound it meets.
};

/// `call` computes the rig's one layer. Throws Unsupported if it declines its first call. Leaves
/// the inputs as they should be.
Vetted vet_plugin(const Call& call, const Escort& escort, Rig& rig, const Reference& reference);

/// After timing, with the right result in Y: whether that still follows the inputs.
Fault vet_again(const Call& call, const Escort& escort, Rig& rig, const Reference& reference);

/// The reason for `fault`, which the latest check found in a plug-in that had been right. Poisons
/// the outputs.
std::string name_relapse(Rig& rig, const std::string& fault);

}  // namespace gemmscope
