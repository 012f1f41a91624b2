#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "bench/study_options.hpp"
#include "study/study.hpp"

namespace gemmscope {

/// For Run::context: the date, the host and this build.
std::map<std::string, std::string> program_context();

/// Calls `deliver`, which prints and writes the results, unless the run was interrupted. A wrong
/// row overrides its exit status. Throws InputError, without calling it, if every row was skipped.
Exit finish_run(const Run& run, const std::function<Exit()>& deliver);

/// Loads a study's inputs and plans it. Throws InputError.
using Planner = std::function<Plan(const StudyOptions& options, Device& device)>;

/// The same for a command that takes plug-ins, which are among `kernels`.
using KernelPlanner = std::function<Plan(const StudyOptions& options, Device& device,
                                         std::span<const Kernel> kernels)>;

/// Checks every input, runs the study, prints it and writes its files. Files are replaced only by a
/// run that finished: not after an interrupt or an exception, or if every row was skipped.
Exit run_study_command(StudyRequest request, std::span<const std::string> benchmark_flags,
                       const Planner& planner);
Exit run_study_command(StudyRequest request, std::span<const std::string> benchmark_flags,
                       const KernelPlanner& planner);

}  // namespace gemmscope
