#include "io/npy.hpp"

#include <gmock/gmock.h>

#include <vector>

#include "paths.hpp"

namespace gemmscope {
namespace {

using namespace std::string_literals;

TEST(Npy, IsWhatNumpySaves) {
  const test::TempDir folder;
  write_npy(folder / "a.npy", std::vector{1.0F, -2.0F}, 1, 2);
  std::string header =
      "\x93NUMPY\x01\x00\x76\x00{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2), }"s;
  header.resize(127, ' ');
  EXPECT_EQ(test::read_file(folder / "a.npy"), header + "\n\x00\x00\x80\x3f\x00\x00\x00\xc0"s);
}

TEST(Npy, RefusesValuesThatDoNotFillTheShape) {
  const test::TempDir folder;
  EXPECT_THROW(write_npy(folder / "a.npy", std::vector{1.0F}, 1, 2), std::invalid_argument);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace gemmscope
