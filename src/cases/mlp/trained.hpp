#pragma once

// A trained network as the operands of a study.

#include <string>
#include <vector>

#include "io/tensors/network.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope {

std::vector<Layer> trained_layers(Device& device, const Network& network);

/// Sixteen hexadecimal digits that follow from the weights and biases, and not from how a file
/// names, orders or stores them.
std::string hash_of(const Network& network);

}  // namespace gemmscope
