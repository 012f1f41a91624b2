#pragma once

// Kernels for the scripted device, which are right unless a test plants a flaw in them.

#include <gtest/gtest.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cases/gemm/case.hpp"
#include "cases/mlp/case.hpp"
#include "core/shape.hpp"
#include "support/scripted_device.hpp"

namespace gemmscope::test {

using Dot = std::function<float(std::span<const float> x, std::span<const float> w)>;

/// In order, with FP32 FMAs.
float fp32_dot(std::span<const float> x, std::span<const float> w);

/// One configuration of a planted kernel.
struct Behaviour {
  std::string label = "plain";
  double seconds = 1e-3;
  Unit unit = Unit::fp32;
  Dot dot = fp32_dot;
  /// Sees each call, numbered from 0 for each launch, and `compute` does that call's right work.
  std::function<void(const Problem&, const Operands&, int call,
                     const std::function<void()>& compute)>
      around;
  bool capturable = true;
};

void compute_on_host(const Problem& problem, const Operands& operands, const Dot& dot = fp32_dot);

/// A fixture: a scripted device and its kernels, the first of which is a right one, "vendor".
struct Stage : testing::Test {
  Stage() { add("vendor", {{}}, Role::vendor); }

  Kernel& add(std::string name, std::vector<Behaviour> behaviours, Role role = Role::tuned);

  gemmscope::Run run(Case study);
  /// The rows of one shape in one precision.
  std::vector<Row> run(const Shape& shape, const std::string& precision = "fp32");
  /// Of each layer that the last kernel is offered, in a study of this MLP.
  std::vector<Type> output_types(const MlpOptions& mlp);

  ScriptedDevice device;
  std::vector<Kernel> kernels;
  StudyOptions options;
  std::vector<std::string> warnings;
};

}  // namespace gemmscope::test
