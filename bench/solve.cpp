// gemmscope solve: FP64 answers from a low-precision Cholesky factor.

#include "bench/solve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "bench/console.hpp"
#include "bench/study_runner.hpp"
#include "bench/values.hpp"
#include "core/errors.hpp"
#include "core/os.hpp"
#include "core/peaks.hpp"
#include "io/results.hpp"
#include "report/solve.hpp"
#include "solver/race.hpp"
#include "study/benchmark_flags.hpp"
#include "study/environment.hpp"

namespace gemmscope {
namespace {

/// Of the options of every study, those that mean something here.
constexpr std::array<std::string_view, 4> kSharedOptions{"--device", "--out", "--seed", "--energy"};

struct SolveRequest {
  StudyRequest study;
  RaceOptions race;
  SystemFiles files;
  std::set<std::string> given;  ///< The options that were used.

  [[nodiscard]] bool has_files() const {
    return given.contains("--matrix") || given.contains("--rhs") || given.contains("-o");
  }

  void refuse(std::initializer_list<const char*> options, std::string_view with) const {
    for (const char* option : options) {
      if (given.contains(option)) {
        throw InputError(fmt::format("{} does not go with {}", option, with));
      }
    }
  }
};

Listener listener_for(BenchmarkFormat format) {
  Listener listener{.progress =
                        [](std::size_t done, std::size_t total, std::string_view name) {
                          console::progress(fmt::format("[{}/{}] {}", done + 1, total, name));
                        },
                    .warning = console::warning};
  if (format != BenchmarkFormat::console) return listener;
  listener.started = [](const Run& run) {
    console::print(format_solve_header(run, stdout_style()));
  };
  listener.group_done = [](std::span<const Result> group, const Run& run) {
    console::print(format_solves(group, run, stdout_style()));
  };
  return listener;
}

std::string as_file(const Run& run, BenchmarkFormat format) {
  return format == BenchmarkFormat::csv ? to_csv(run) : to_json(run);
}

Exit benchmark(SolveRequest request, const Arguments& arguments) {
  RaceOptions& options = request.race;
  options.study = request.study.options;
  BenchmarkOutput output = read_benchmark_flags(arguments.benchmark_flags, options.study);
  if (output.out) os::check_writable(*output.out);
  Environment environment = clean_environment();
  const auto [device, fallback_note] = open_device(request.study.device);
  const std::vector<Race> races = plan_races(options, *device);

  const bool writes = !request.study.out.empty() || output.out;
  if (writes) console::outlive_reader();
  if (fallback_note) console::note(*fallback_note);
  std::ranges::for_each(environment.warnings, console::warning);
  std::ranges::for_each(output.warnings, console::warning);
  if (output.list_tests) {
    for (const Race& race : races) {
      for (const Result& row : race.rows) console::print(row.name() + '\n');
    }
    return Exit::done;
  }

  os::catch_interrupts();
  Run run = run_races(races, options, *device, listener_for(output.format));
  const std::vector<Reach> reaches =
      options.regression ? std::vector<Reach>() : search_reaches(run, options, *device);
  // Only files hold the shares of the peaks.
  if (writes || output.format != BenchmarkFormat::console) {
    run.peaks = choose_peaks(run.device, run.ceilings.emplace(device->measure_ceilings()));
  }
  run.context.merge(solve_context(run, reaches));
  run.context.merge(program_context());
  run.context.merge(environment.context);
  run.context.merge(output.context);
  return finish_run(run, [&] {
    console::print(output.format == BenchmarkFormat::console
                       ? format_solve_findings(run, reaches, stdout_style())
                       : as_file(run, output.format));
    for (const std::filesystem::path& path : request.study.out) write_results(path, run);
    if (output.out) os::replace_file(*output.out, as_file(run, output.out_format));
    return Exit::done;
  });
}

Exit solve(const SolveRequest& request, const Arguments& arguments) {
  std::ranges::for_each(request.study.out, check_result_path);
  if (request.has_files()) {
    constexpr std::string_view kFiles = "--matrix, --rhs or -o, which are for a system of your own";
    request.refuse({"--n", "--cond", "--spectrum", "--nrhs", "--gp", "--energy", "--seed"}, kFiles);
    if (!arguments.benchmark_flags.empty()) {
      throw InputError(fmt::format("{} does not go with {}", arguments.benchmark_flags[0], kFiles));
    }
    return solve_files(request.files, request.study);
  }
  if (request.race.regression) request.refuse({"--cond", "--spectrum", "--nrhs"}, "--gp");
  return benchmark(request, arguments);
}

std::vector<Option> own_options(SolveRequest& request) {
  RaceOptions& race = request.race;
  return {{"--matrix", "FILE", "A symmetric positive definite matrix of your own, as .npy",
           [&](const std::string& value) { request.files.matrix = value; }},
          {"--rhs", "FILE", "Its right-hand side, or one in each column",
           [&](const std::string& value) { request.files.rhs = value; }},
          {"-o", "FILE", "Where its solution goes, as .npy",
           [&](const std::string& value) { request.files.solution = value; }},
          {"--n", "LIST", "Sizes of generated systems (the default depends on the device)",
           [&](const std::string& value) {
             std::ranges::copy(parse_sizes(value, "--n"), std::back_inserter(race.sizes));
           }},
          {"--cond", "LIST",
           fmt::format("Their condition numbers (default {})", condition_text(kDefaultCondition)),
           [&](const std::string& value) {
             for (const std::string& item : parse_list(value, "--cond")) {
               race.conditions.push_back(parse_at_least(item, 1, "--cond"));
             }
           }},
          {"--spectrum", "NAME", "Their eigenvalues: arithmetic (default), geometric or clustered",
           [&](const std::string& value) { race.spectrum = spectrum_named(lower_case(value)); }},
          {"--nrhs", "N", "Their number of right-hand sides (default 1)",
           [&](const std::string& value) { race.count = parse_size(value, "--nrhs"); }},
          {"--gp", "", "Race on Gaussian-process regression, with energy where it can be read",
           [&](const std::string&) { race.regression = true; }},
          {"--precision", "LIST", "Where to start: fp16, bf16, fp32 or fp64 (default by device)",
           [&](const std::string& value) {
             std::ranges::move(parse_list(value, "--precision"),
                               std::back_inserter(request.study.options.precisions));
           }}};
}

}  // namespace

Command solve_command() {
  const auto request = std::make_shared<SolveRequest>();
  Command shared;
  add_study_options(shared, request->study);
  Command command{.name = "solve",
                  .summary = "Solve an FP64 system in mixed precision, or race FP64 Cholesky",
                  .options = own_options(*request),
                  .takes_benchmark_flags = true};
  std::ranges::copy_if(shared.options, std::back_inserter(command.options), [](const Option& one) {
    return std::ranges::count(kSharedOptions, one.name) > 0;
  });
  for (Option& option : command.options) {
    option.read = [request, name = option.name, read = option.read](const std::string& value) {
      request->given.insert(name);
      read(value);
    };
  }
  command.run = [request](const Arguments& arguments) { return solve(*request, arguments); };
  return command;
}

}  // namespace gemmscope
