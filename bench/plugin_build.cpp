#include "bench/plugin_build.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "bench/console.hpp"
#include "core/errors.hpp"
#include "core/os.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

Words cuda_compiler(const PluginFile& file, const DeviceInfo& device) {
  if (device.backend != Backend::cuda) {
    throw InputError(fmt::format(
        "plug-in '{}' needs a GPU, and the device is the CPU ('--device cuda' tells why)",
        file.path.string()));
  }
  const fs::path toolkit = fs::path(os::get_env("CUDA_HOME").value_or("/usr/local/cuda")) / "bin";
  const auto nvcc = os::find_program("nvcc", std::array{toolkit});
  if (!nvcc) {
    throw InputError(fmt::format("plug-in '{}' needs nvcc, which is neither on PATH nor in {}",
                                 file.path.string(), toolkit.string()));
  }
  // From Hopper on, a card's own Tensor Core instructions need the target that is for it alone.
  const std::string target =
      fmt::format("{}{}", device.capability, device.capability >= 90 ? "a" : "");
  return {nvcc->string(), fmt::format("-gencode=arch=compute_{0},code=sm_{0}", target),
          "--expt-relaxed-constexpr", "-lineinfo", "-Xcompiler=-fPIC"};
}

/// Not every compiler has OpenMP, so it is asked for only where it is used.
bool uses_openmp(const fs::path& source) {
  std::ostringstream text;
  text << std::ifstream(source).rdbuf();
  return text.view().find("pragma omp") != std::string_view::npos ||
         text.view().find("<omp.h>") != std::string_view::npos;
}

Words cpu_compiler(const PluginFile& file, const DeviceInfo& device) {
  if (device.backend != Backend::cpu) {
    throw InputError(
        fmt::format("plug-in '{}' is for the CPU: add --device cpu, or name CUDA code .cu",
                    file.path.string()));
  }
  std::string name = os::get_env("CXX").value_or("");
  if (name.empty()) name = "c++";
  const auto compiler = os::find_program(name);
  if (!compiler) {
    throw InputError(
        fmt::format("plug-in '{}' needs a C++ compiler, and '{}' is not on PATH: set CXX",
                    file.path.string(), name));
  }
  Words words{compiler->string(), "-march=native", "-pthread", "-fPIC"};
  if (uses_openmp(file.path)) words.emplace_back("-fopenmp");
  return words;
}

/// nvcc hands its arguments to a shell, so the user's path reaches it only in an #include.
fs::path write_includer(const PluginFile& file, const os::ScratchFolder& folder) {
  const std::string path = fs::absolute(file.path).string();
  if (path.find_first_of("\"\n\r") != std::string::npos) {
    throw InputError(fmt::format(
        "cannot compile plug-in '{}': its path holds a double quote or a line break", path));
  }
  const fs::path includer = folder / (file.name + file.path.extension().string());
  os::replace_file(includer, fmt::format("#include \"{}\"\n", path));
  return includer;
}

/// Two versions of one kernel would otherwise share the static variables of their templates.
std::string hide_all_else(const os::ScratchFolder& folder) {
  const fs::path script = folder / "exports.map";
  os::replace_file(script, "{ global: gemmscope_gemm_*; local: *; };\n");
  return "--version-script=" + script.string();
}

/// The first job builds `library`, and the second the file of `whole_code`.
std::array<os::Job, 2> compilation(const PluginFile& file, const DeviceInfo& device,
                                   const fs::path& library, const os::ScratchFolder& folder) {
  const bool is_cuda = file.kind == PluginFile::Kind::cuda_source;
  const Words compiler = is_cuda ? cuda_compiler(file, device) : cpu_compiler(file, device);
  const std::string source = write_includer(file, folder).string();
  const auto job = [&](const Words& words, const fs::path& out, const fs::path& err) -> os::Job {
    Words command = compiler;
    command.insert(command.end(), {"-std=c++20", "-O3", source});
    command.insert(command.end(), words.begin(), words.end());
    // An interrupted compiler leaves its temporary files behind.
    return {.command = std::move(command),
            .environment = {{"TMPDIR", library.parent_path().string()}},
            .out = out,
            .err = err};
  };
  return {job({"-shared", "-Xlinker", hide_all_else(folder), "-o", library.string()},
              folder / (file.name + ".out"), folder / (file.name + ".err")),
          job({"-E", is_cuda ? "-Xcompiler=-P" : "-P"}, whole_code(file, folder), "/dev/null")};
}

}  // namespace

fs::path whole_code(const PluginFile& file, const os::ScratchFolder& folder) {
  return file.kind == PluginFile::Kind::library ? file.path : folder / (file.name + ".ii");
}

std::vector<fs::path> build_plugins(std::span<const PluginFile> files, const DeviceInfo& device,
                                    const os::ScratchFolder& folder) {
  std::vector<fs::path> libraries;
  std::vector<os::Job> jobs;
  std::vector<const PluginFile*> sources;
  for (const PluginFile& file : files) {
    const bool built = file.kind == PluginFile::Kind::library;
    const fs::path& library =
        libraries.emplace_back(built ? file.path : folder / (file.name + ".so"));
    if (built || fs::exists(library)) continue;
    std::ranges::move(compilation(file, device, library, folder), std::back_inserter(jobs));
    sources.push_back(&file);
  }
  const std::vector<int> statuses = os::run_jobs(jobs);
  for (const PluginFile* file : sources) {
    console::quote(folder.contents(file->name + ".out") + folder.contents(file->name + ".err"));
  }
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (statuses[2 * i] == 0) continue;
    throw InputError(fmt::format("plug-in '{}' does not compile", sources[i]->path.string()));
  }
  return libraries;
}

}  // namespace gemmscope
