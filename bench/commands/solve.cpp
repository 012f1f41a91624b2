// gemmscope solve: FP64 answers from a low-precision Cholesky factor.

#include "bench/commands/solve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "bench/console.hpp"
#include "bench/run/delivery.hpp"
#include "bench/run/printing.hpp"
#include "bench/options/values.hpp"
#include "core/errors.hpp"
#include "os/os.hpp"
#include "core/peaks.hpp"
#include "report/solve.hpp"
#include "cases/solve/case.hpp"

namespace gemmscope {
namespace {

/// Of the options of every study, those that mean something here.
constexpr std::array<std::string_view, 6> kOptionsOfSolve{"--device", "--out",    "--resume",
                                                          "--seed",   "--energy", "--verbose"};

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

Exit benchmark(SolveRequest request, const Arguments& arguments) {
  RaceOptions& options = request.race;
  options.study = request.study.options;
  const BenchmarkOutput output = read_benchmark_flags(arguments.benchmark_flags, options.study);
  const Outputs outputs = claim_outputs(request.study, output);
  request.study.options = options.study;
  const Environment environment = clean_environment();
  const auto [device, fallback_note] = open_device(request.study.device);
  const std::vector<Race> races = plan_races(options, *device);
  std::vector<std::string> names;
  for (const Race& race : races) {
    for (const Row& row : race.rows) names.push_back(row.name());
  }

  const bool writes = writes_files(request.study, output);
  if (writes) console::outlive_reader();
  announce(fallback_note, environment, output);
  if (output.list_tests) return list_rows(names);

  Partial partial(request.study, settings_of(request.study, names),
                  program_context(environment, output));
  os::catch_interrupts();
  Observer observer = plain_listener(partial);
  if (output.format == BenchmarkFormat::console) {
    print_as_it_runs(observer, request.study.verbose, format_solve_header, format_solves);
  }
  Run run = run_races(races, options, *device, observer);
  if (options.study.timing.dry_run) run.context[kDryRunKey] = "true";
  const std::vector<Reach> reaches =
      options.regression ? std::vector<Reach>() : search_reaches(run, options, *device);
  // Only files hold the shares of the peaks.
  if (writes || output.format != BenchmarkFormat::console) {
    run.peaks = choose_peaks(run.device, run.ceilings.emplace(device->measure_ceilings()));
  }
  run.context.merge(solve_context(run, reaches));
  return finish_run(run, partial, [&] {
    const auto report = request.study.verbose ? format_solve_findings : format_solve_screen;
    deliver(run, request.study, output,
            [&](const Run& all) { return report(all, reaches, stdout_style()); });
    return Exit::done;
  });
}

Exit solve(const SolveRequest& request, const Arguments& arguments) {
  if (request.has_files()) {
    constexpr std::string_view kFiles = "--matrix, --rhs or -o, which are for a system of your own";
    request.refuse(
        {"--n", "--cond", "--spectrum", "--nrhs", "--gp", "--energy", "--seed", "--resume"},
        kFiles);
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
    return std::ranges::count(kOptionsOfSolve, one.name) > 0;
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
