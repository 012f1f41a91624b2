#pragma once

#include <functional>
#include <span>
#include <string>

#include "bench/options/study_options.hpp"
#include "cases/gemm/study.hpp"

namespace gemmscope {

/// Loads a study's inputs and plans it. Throws InputError.
using PlanMaker = std::function<Plan(const StudyOptions& options, Device& device)>;

/// The same for a command that takes plug-ins, which are among `kernels`.
using KernelPlanMaker = std::function<Plan(const StudyOptions& options, Device& device,
                                           std::span<const Kernel> kernels)>;

/// Checks every input, runs the study, prints it and writes its files. Files are replaced only by a
/// run that finished: after an interrupt or an exception, its rows are in FILE.partial.
Exit run_study_command(StudyRequest request, std::span<const std::string> benchmark_flags,
                       const PlanMaker& planner);
Exit run_study_command(StudyRequest request, std::span<const std::string> benchmark_flags,
                       const KernelPlanMaker& planner);

}  // namespace gemmscope
