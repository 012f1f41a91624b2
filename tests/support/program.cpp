#include "support/program.hpp"

#include <fmt/format.h>

#include <csignal>
#include <sstream>

#include "core/numeric/hash.hpp"
#include "io/tensors/stl10.hpp"
#include "os/process.hpp"

namespace gemmscope::test {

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
  // A study that ran in this process has left these ignored, and the shell would inherit that.
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_DFL));
  const os::Job job{.command = {"/bin/sh", "-c", command}};
  EXPECT_EQ(os::run_jobs({&job, 1}).front(), 0);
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
