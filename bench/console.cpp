#include "bench/console.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <string>
#include <system_error>

#include "core/errors.hpp"
#include "core/os.hpp"

namespace gemmscope::console {
namespace {

/// The width of the progress line that is on the terminal now.
std::size_t progress_width = 0;

bool reader_may_leave = false;

/// A failure is ignored, since there is nowhere left to report it.
void write_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void erase_progress() {
  if (progress_width == 0) return;
  write_stderr(fmt::format("\r{:{}}\r", "", progress_width));
  progress_width = 0;
}

void write_line(std::string_view prefix, std::string_view message) {
  erase_progress();
  std::string line(prefix);
  // A message may quote a path or an argument that holds a line break or an escape sequence.
  for (const char c : message) {
    const auto code = static_cast<unsigned char>(c);
    line += code < ' ' ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  write_stderr(line + '\n');
}

}  // namespace

void outlive_reader() {
  os::survive_closed_pipes();
  reader_may_leave = true;
}

void print(std::string_view text) {
  erase_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    if (errno == EPIPE && reader_may_leave) return;
    throw InputError(
        fmt::format("cannot write to stdout: {}", std::generic_category().message(errno)));
  }
}

void note(std::string_view message) { write_line("gemmscope: ", message); }

void warning(std::string_view message) { write_line("gemmscope: warning: ", message); }

void error(std::string_view message) { write_line("gemmscope: error: ", message); }

void erase_line() {
  if (os::is_terminal(stderr)) write_stderr("\r\x1b[K");
}

void quote(std::string_view text) {
  erase_progress();
  write_stderr(text);
}

void progress(std::string_view message) {
  if (!os::is_terminal(stderr)) {
    write_line("", message);
    return;
  }
  erase_progress();
  write_stderr(message);
  progress_width = message.size();
}

}  // namespace gemmscope::console
