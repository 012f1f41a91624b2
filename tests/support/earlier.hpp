#pragma once

// The least that passes for what an earlier run wrote, and so may be replaced.

namespace gemmscope::test {

inline constexpr const char* kEarlierResults = R"({"context": {"gemmscope_format": "1"}})";
inline constexpr const char* kEarlierPage = "# gemmscope report\n";
inline constexpr const char* kEarlierArray = "\x93NUMPY";
inline constexpr const char* kEarlierWeights = R"(12345678{"fc1.weight": {}})";

}  // namespace gemmscope::test
