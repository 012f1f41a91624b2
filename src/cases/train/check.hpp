#pragma once

// Whether a step is right. After the first update from zero moments, Adam's mean is (1 − beta1)
// times the gradient, so even a gradient that was never stored can be read.

#include "cases/train/reference.hpp"
#include "cases/train/step.hpp"
#include "verify/compare.hpp"

namespace gemmscope {

struct Judgement {
  Fault fault;
  double rel_error = 0;     ///< Of W1's gradient, against the reference.
  double kernel_error = 0;  ///< The same, against FP64 on the step's own operands for it.
};

/// The model was restarted from the reference's inputs and labels, and `step` has then run once.
Judgement judge(const Step& step, const StepReference& reference);

}  // namespace gemmscope
