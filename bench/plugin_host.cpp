#include "bench/plugin_host.hpp"

#include <fmt/format.h>

#include "bench/console.hpp"
#include "bench/plugin_build.hpp"
#include "bench/plugin_kernel.hpp"
#include "core/errors.hpp"
#include "core/os.hpp"
#include "study/resume.hpp"
#include "study/trial.hpp"

namespace gemmscope {
namespace {

constexpr std::string_view kJournal = "journal";

Exit interrupted() {
  console::note("interrupted: no file was replaced");
  return Exit::interrupted;
}

}  // namespace

PluginHost::PluginHost(PluginRequest request)
    : request_(std::move(request)), warden_(request_.timeout_seconds) {}

Exit PluginHost::supervise(const std::function<Exit()>& study) {
  using Cause = os::Ending::Cause;
  os::catch_interrupts();
  // A row that has failed does not run again, so this loop ends.
  while (true) {
    warden_.expect_worker();
    const os::Ending ending =
        os::run_copy([&] { return static_cast<int>(work(study)); },
                     [&](double seconds) { return warden_.overdue(seconds); });
    const bool finished = warden_.worker_finished();
    if ((finished && ending.cause == Cause::exit) || ending.cause == Cause::closed_pipe) {
      return static_cast<Exit>(ending.status);
    }
    console::erase_line();
    if (os::interrupted() || ending.cause == Cause::interrupt) return interrupted();
    const auto failure = finished ? std::nullopt : warden_.blame(ending);
    if (!failure) throw DeviceError(fmt::format("the study ended with status {}", ending.status));
    console::warning(*failure);
  }
}

Exit PluginHost::work(const std::function<Exit()>& study) {
  const auto fail = [&](const std::exception& error, Exit exit) {
    finish();
    if (os::interrupted()) return interrupted();
    console::error(error.what());
    return exit;
  };
  try {
    const Exit exit = study();
    finish();
    return exit;
  } catch (const InputError& error) {
    return fail(error, Exit::bad_input);
  } catch (const OutOfMemory& error) {
    return fail(error, Exit::device_fault);
  } catch (const DeviceError& error) {
    warden_.suspect_last_row(error.what());
    return fail(error, Exit::device_fault);
  } catch (const std::exception& error) {
    return fail(error, Exit::device_fault);
  }
}

std::span<const Kernel> PluginHost::load(const DeviceInfo& device, const StudyOptions& options) {
  const auto libraries = build_plugins(request_.files, device, folder_);
  diversion_.emplace();
  kernels_ = registered_kernels();
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    const PluginFile& file = request_.files[i];
    PluginFunction function = nullptr;
    if (!warden_.failed_to_load(file.name)) {
      warden_.enter_loading(file.name);
      function = load_plugin(file, libraries[i], device.backend);
      warden_.leave();
    }
    kernels_.push_back(plugin_kernel(file, function, device.backend, options, warden_));
  }
  return kernels_;
}

std::filesystem::path PluginHost::code_of(const PluginFile& file) const {
  return whole_code(file, folder_);
}

bool PluginHost::has_begun() const { return std::filesystem::exists(folder_ / kJournal); }

Run PluginHost::run(const Plan& plan, Device& device, const Listener& listener) {
  for (const PluginFile& file : request_.files) {
    if (!file.renamed || has_begun()) continue;
    console::note(fmt::format("the kernel of '{}' is named {}", file.path.string(), file.name));
  }
  warden_.begin_study(plan.row_names(), device.info().backend);
  Listener relay = listener;
  if (listener.started) {
    relay.started = [&](const Run& run) { with_stdout([&] { listener.started(run); }); };
  }
  if (listener.group_done) {
    relay.group_done = [&](std::span<const Result> group, const Run& run) {
      with_stdout([&] { listener.group_done(fold_declined(group), run); });
    };
  }
  Journal journal(folder_ / kJournal);
  // A row may have been blamed after its group was finished.
  return resume_study(plan, device, relay, journal, [&](Result& row) {
    const auto ruling = warden_.ruling(row);
    if (ruling && ruling->status == Status::wrong) reject(row, Status::wrong, ruling->reason);
  });
}

void PluginHost::finish() {
  warden_.finish();
  diversion_.reset();
}

void PluginHost::with_stdout(const std::function<void()>& print) {
  diversion_.reset();
  print();
  diversion_.emplace();
}

}  // namespace gemmscope
