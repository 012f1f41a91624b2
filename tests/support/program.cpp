#include "support/program.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <sstream>

#include "core/numeric/hash.hpp"
#include "io/tensors/stl10.hpp"

namespace gemmscope::test {
namespace {

// Whether `command` succeeds in a shell whose signals are as a user's are. A study that ran in this
// process has left some blocked and some ignored, which a child of std::system would inherit.
bool run_in_new_shell(std::string command) {
  sigset_t none;
  sigset_t all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::string shell = "/bin/sh";
  std::string option = "-c";
  const std::array<char*, 4> arguments{shell.data(), option.data(), command.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, shell.c_str(), nullptr, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  int status = 0;
  return error == 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

testing::AssertionResult refused(const Outcome& outcome, const std::string& cause, int status) {
  if (outcome.status == status && outcome.out.empty() && lines_of(outcome.err).size() == 1 &&
      outcome.err.find(cause) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << fmt::format("wanted status {} and one line with \"{}\"; got {}\nstdout: {}\nstderr: {}",
                        status, cause, outcome.status, outcome.out, outcome.err);
}

Outcome ProgramTest::shell(const std::string& script) const {
  const TempDir capture;
  // Clearing a server's cache would take most of a short study's time.
  const std::string command = fmt::format(
      "export PATH='{0}':\"$PATH\" XDG_CACHE_HOME='{1}/cache' GEMMSCOPE_CPU_CACHE_MIB=4; "
      "cd '{1}' && ({3}) >'{2}/out' 2>'{2}/err'; echo $? >'{2}/status'",
      std::filesystem::absolute(binary_dir()).string(), folder.path().string(),
      capture.path().string(), script);
  EXPECT_TRUE(run_in_new_shell(command)) << script;
  return {.status = std::stoi(read_file(capture / "status")),
          .out = read_file(capture / "out"),
          .err = read_file(capture / "err")};
}

void ProgramTest::write_images(std::size_t count, const char* name, std::uint64_t seed) const {
  std::string pixels(count * kStl10Features, '\0');
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<char>(split_mix(seed, i));
  write_file(folder / name / "test_X.bin", pixels);
  write_file(folder / name / "test_y.bin", std::string(count, '\1'));
}

}  // namespace gemmscope::test
