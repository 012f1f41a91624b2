#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace gemmscope::sources {

/// Turns bytes into UTF-8, a piece at a time. A byte that makes no character becomes U+FFFD.
class Decoder {
 public:
  /// Throws InputError if the C library lacks the encoding.
  explicit Decoder(const char* encoding);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  std::string decode(std::string_view bytes);

 private:
  iconv_t state_;
  std::string pending_;  ///< A character may lie across two pieces.
};

}  // namespace gemmscope::sources
