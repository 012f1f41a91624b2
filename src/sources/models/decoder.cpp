#include "sources/models/decoder.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "core/errors.hpp"

namespace gemmscope::sources {

Decoder::Decoder(const char* encoding) : state_(iconv_open("UTF-8", encoding)) {
  if (reinterpret_cast<std::intptr_t>(state_) == -1) {
    throw InputError(fmt::format("this system cannot read {}: save it as UTF-8", encoding));
  }
}

Decoder::~Decoder() { iconv_close(state_); }

std::string Decoder::decode(std::string_view bytes) {
  pending_ += bytes;
  char* in = pending_.data();
  std::size_t in_left = pending_.size();
  std::string text;
  std::array<char, 65536> piece{};
  while (in_left > 0) {
    char* out = piece.data();
    std::size_t out_left = piece.size();
    const bool stopped = iconv(state_, &in, &in_left, &out, &out_left) == SIZE_MAX;
    const int cause = stopped ? errno : 0;
    text.append(piece.data(), out);
    if (cause == EINVAL) break;
    if (cause == EILSEQ) {
      text += "\uFFFD";
      ++in;
      --in_left;
    }
  }
  pending_.erase(0, pending_.size() - in_left);
  return text;
}

}  // namespace gemmscope::sources
