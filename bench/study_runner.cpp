#include "bench/study_runner.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "bench/all_cards.hpp"
#include "bench/console.hpp"
#include "bench/plugin_host.hpp"
#include "bench/progress.hpp"
#include "bench/shard.hpp"
#include "bench/version.hpp"
#include "core/errors.hpp"
#include "core/os.hpp"
#include "core/os_process.hpp"
#include "core/profilers.hpp"
#include "io/npy.hpp"
#include "io/results.hpp"
#include "report/summary.hpp"
#include "report/table.hpp"
#include "report/totals.hpp"
#include "report/verdict.hpp"
#include "study/benchmark_flags.hpp"
#include "study/environment.hpp"
#include "study/padding.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;

/// The MLP's output, and the row that computed it.
struct Logits {
  std::vector<float> values;
  std::size_t batch = 0;
  std::string row;
};

/// The file for --tune, in the user's cache folder.
fs::path tune_cache_path() {
  fs::path folder = os::get_env("XDG_CACHE_HOME").value_or("");
  if (folder.empty()) {
    const fs::path home = os::get_env("HOME").value_or("");
    if (home.empty()) throw InputError("--tune needs a cache folder: set XDG_CACHE_HOME or HOME");
    folder = home / ".cache";
  }
  return folder / "gemmscope" / "tune.json";
}

void check_outputs(const StudyRequest& request, const BenchmarkOutput& output) {
  std::ranges::for_each(request.out, check_result_path);
  if (output.out) os::check_writable(*output.out);
  if (request.logits) {
    // A slip of the shell's completion must not put an array in place of the data or a result.
    if (request.logits->extension() != ".npy") {
      throw InputError(fmt::format("cannot write '{}': a file of logits ends in .npy",
                                   request.logits->string()));
    }
    os::check_writable(*request.logits);
  }
}

Listener make_listener(bool table, Logits& logits, std::optional<CardWorker>& worker) {
  const auto show_progress = [&worker, progress = Progress(os::is_terminal(stderr))](
                                 std::size_t done, std::size_t total,
                                 std::string_view name) mutable {
    if (worker) worker->wait_for_others(done);
    const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
    if (const auto line = progress.line(done, total, name, now.count())) console::progress(*line);
  };
  Listener listener{.progress = show_progress,
                    .warning = console::warning,
                    .logits = [&logits](std::span<const float> values, const Result& row) {
                      logits = {.values = {values.begin(), values.end()},
                                .batch = static_cast<std::size_t>(row.m),
                                .row = row.name()};
                    }};
  if (table) {
    listener.started = [](const Run& run) { console::print(format_header(run, stdout_style())); };
    listener.group_done = [](std::span<const Result> group, const Run& run) {
      console::print(format_group(group, run, stdout_style()));
    };
  }
  return listener;
}

std::string format_run(const Run& run, BenchmarkFormat format) {
  if (format == BenchmarkFormat::json) return to_json(run);
  if (format == BenchmarkFormat::csv) return to_csv(run);
  if (profiler_in(run.context) != nullptr) {
    return "\nNo verdict: these times were taken under a profiler. See 'gemmscope profile "
           "--help'.\n";
  }
  return format_summary(run, stdout_style()) + format_verdicts(run, stdout_style()) +
         format_totals(run, stdout_style());
}

void save_logits(const fs::path& path, const Logits& logits) {
  write_npy(path, logits.values, logits.batch, logits.values.size() / logits.batch);
  console::note(fmt::format("wrote the logits of {} to {}", logits.row, path.string()));
}

Exit hand_over(const Run& run, const Logits& logits, const StudyRequest& request,
               const BenchmarkOutput& output) {
  console::print(format_run(run, output.format));
  for (const fs::path& path : request.out) write_results(path, run);
  if (output.out) os::replace_file(*output.out, format_run(run, output.out_format));
  if (request.logits && !logits.values.empty()) {
    save_logits(*request.logits, logits);
  } else if (request.logits) {
    console::error("no logits were written, since no mlp row ran and was verified");
    return Exit::bad_input;
  }
  return Exit::done;
}

Exit run_on_all_cards(const StudyRequest& request, const BenchmarkOutput& output) {
  const std::vector<std::string> cards = visible_cards();
  for (const fs::path& path : request.out) {
    for (std::size_t card = 0; card < cards.size(); ++card)
      check_result_path(card_path(path, card));
  }
  if (!request.out.empty()) console::outlive_reader();
  os::catch_interrupts();
  const auto [exit, text] = run_on_cards(os::own_command(), cards);
  if (output.format == BenchmarkFormat::console) console::print(text);
  return exit;
}

bool writes_files(const StudyRequest& request, const BenchmarkOutput& output) {
  return !request.out.empty() || output.out || request.logits;
}

/// On one device. `host` is null unless there are plug-ins.
Exit study(StudyRequest& request, BenchmarkOutput& output, std::optional<CardWorker>& worker,
           const KernelPlanner& planner, PluginHost* host) {
  Environment environment = clean_environment();
  const auto [device, fallback_note] = open_device(request.device);
  const bool can_tune = device->info().backend == Backend::cuda;
  if (request.tune && can_tune) request.options.tune_cache = tune_cache_path();
  Plan plan = planner(request.options, *device,
                      host ? host->load(device->info(), request.options) : registered_kernels());
  auto context = program_context();
  if (worker) context.merge(worker->context());
  if (request.shard) context.merge(keep_shard(plan, *request.shard));
  if (request.narrow) request.narrow(plan);
  if (request.instead) {
    request.instead(plan, *device);
    return Exit::done;
  }

  if (writes_files(request, output)) console::outlive_reader();
  // Nothing is said until here, so that bad input gets one line.
  if (host == nullptr || !host->has_begun()) {
    if (fallback_note) console::note(*fallback_note);
    if (request.tune && !can_tune) {
      console::warning(
          "--tune has no effect on the CPU, where every configuration is always timed");
    }
    std::ranges::for_each(environment.warnings, console::warning);
    std::ranges::for_each(output.warnings, console::warning);
  }
  if (output.list_tests) {
    if (host) host->finish();
    for (const std::string& name : plan.row_names()) console::print(name + '\n');
    return Exit::done;
  }

  Logits logits;
  os::catch_interrupts();
  const Listener listener =
      make_listener(output.format == BenchmarkFormat::console, logits, worker);
  Run run = host ? host->run(plan, *device, listener) : run_study(plan, *device, listener);
  if (host) host->finish();
  run.padded = try_padding(run, plan.options, *device, listener.warning);
  // The first value of a key stays, so --benchmark_context cannot disguise what was run.
  run.context.merge(context);
  run.context.merge(environment.context);
  run.context.merge(output.context);
  return finish_run(run, [&] { return hand_over(run, logits, request, output); });
}

}  // namespace

std::map<std::string, std::string> program_context() {
  std::map<std::string, std::string> context{
      {"date", fmt::format("{:%Y-%m-%dT%H:%M:%S}+00:00", fmt::gmtime(std::time(nullptr)))},
      {"host_name", os::host_name()},
      {"executable", "gemmscope"},
      {"gemmscope_version", std::string(version())},
      {"commit", std::string(commit())}};
  std::erase_if(context, [](const auto& entry) { return entry.second.empty(); });
  return context;
}

Exit finish_run(const Run& run, const std::function<Exit()>& deliver) {
  if (os::interrupted()) {
    console::note("interrupted: no file was written");
    return Exit::interrupted;
  }
  const auto count = [&](Status status) {
    return std::ranges::count(run.results, status, &Result::status);
  };
  const auto wrong = count(Status::wrong);
  if (wrong == 0 && count(Status::ok) == 0 && count(Status::accuracy_only) == 0) {
    const Result& first = run.results.at(0);
    throw InputError(fmt::format("no row could run: {}: {}", first.name(), first.reason));
  }
  const Exit delivered = deliver();
  if (wrong == 0) return delivered;
  console::error(fmt::format("{} of {} rows gave a wrong result", wrong, run.results.size()));
  return Exit::wrong_result;
}

Exit run_study_command(StudyRequest request, std::span<const std::string> benchmark_flags,
                       const Planner& planner) {
  return run_study_command(
      std::move(request), benchmark_flags,
      [&](const StudyOptions& options, Device& device, std::span<const Kernel> /*kernels*/) {
        return planner(options, device);
      });
}

Exit run_study_command(StudyRequest request, std::span<const std::string> benchmark_flags,
                       const KernelPlanner& planner) {
  BenchmarkOutput output = read_benchmark_flags(benchmark_flags, request.options);
  std::optional<CardWorker> worker = CardWorker::of_this_process();
  if (worker) worker->adapt(request);
  if (worker && !worker->alone()) output.out.reset();
  check_outputs(request, output);
  if (request.device.all) return run_on_all_cards(request, output);
  if (request.plugins.files.empty()) return study(request, output, worker, planner, nullptr);
  if (writes_files(request, output)) console::outlive_reader();
  PluginHost host(request.plugins);
  return host.supervise([&] { return study(request, output, worker, planner, &host); });
}

}  // namespace gemmscope
