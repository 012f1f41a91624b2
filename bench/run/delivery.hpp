#pragma once

// What the commands that measure rows have in common: their context, progress, files and ending.

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "bench/options/benchmark_flags.hpp"
#include "bench/options/study_options.hpp"
#include "bench/run/environment.hpp"
#include "bench/run/outputs.hpp"

namespace gemmscope {

/// For Run::context: the date, the host and this build, then the environment and the user's keys.
Context program_context(const Environment& environment, const BenchmarkOutput& output = {});

/// Claims the request's files. Throws InputError as `Outputs` does, or if --resume has no file.
/// `inputs` are those that the request does not name.
[[nodiscard]] Outputs claim_outputs(const StudyRequest& request, const BenchmarkOutput& output = {},
                                    std::vector<std::filesystem::path> inputs = {});

/// Claims a file of --out, and the one that holds its rows until the run is finished.
void claim_out(Outputs& outputs, const std::filesystem::path& path, const StudyRequest& request);

bool writes_files(const StudyRequest& request, const BenchmarkOutput& output = {});

/// What is said once the plan stands, and not before, so that bad input gets one line.
void announce(const std::optional<std::string>& fallback_note, const Environment& environment,
              const BenchmarkOutput& output = {});

Exit list_rows(std::span<const std::string> names);

/// Prints the run, and writes the files of --out and --benchmark_out. `report` gives what the
/// console is told.
void deliver(const Run& run, const StudyRequest& request, const BenchmarkOutput& output,
             const std::function<std::string()>& report);

/// Throws InputError if every row was skipped, or every row of a plug-in. A shard may hold only
/// shapes that a plug-in declines.
void require_results(const Run& run, const StudyRequest& request);

}  // namespace gemmscope
