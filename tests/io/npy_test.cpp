#include "io/tensors/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>
#include <vector>

#include "input_error.hpp"
#include "io/tensors/tensor_file.hpp"
#include "paths.hpp"

namespace gemmscope {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string npy(const std::string& dictionary, std::string_view data, char version = 1) {
  std::string file = "\x93NUMPY"s + version + '\0' + static_cast<char>(dictionary.size() + 1);
  file.append(version == 1 ? 1 : 3, '\0');
  return (file + dictionary + '\n').append(data);
}

std::string dictionary(std::string_view descr, std::string_view shape, bool fortran = false) {
  return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}", descr,
                     fortran ? "True" : "False", shape);
}

NpyArray read_array(const std::string& contents) {
  const test::TempDir folder;
  test::write_file(folder / "a.npy", contents);
  return read_npy(folder / "a.npy");
}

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

TEST(Npy, WritesFloat64OfAnyRank) {
  const test::TempDir folder;
  for (const NpyArray& array : {NpyArray{{}, {0.1}}, NpyArray{{2, 1}, {1e300, -2}}, NpyArray{{0}},
                                NpyArray{{2}, {0.1, 3}}}) {
    write_npy(folder / "a.npy", array);
    EXPECT_EQ(read_npy(folder / "a.npy").shape, array.shape);
    EXPECT_EQ(read_npy(folder / "a.npy").values, array.values);
  }
  EXPECT_THAT(test::read_file(folder / "a.npy"), testing::HasSubstr(dictionary("<f8", "2,")));
}

TEST(Npy, ReadsEveryTypeInBothByteOrders) {
  const std::vector<std::tuple<std::string, std::string, double>> cases{
      {"f2", "\x00\xbe"s, -1.5},
      {"f4", "\x00\x00\xc0\xbf"s, -1.5},
      {"f8", "\0\0\0\0\0\0\xf8\xbf"s, -1.5},
      {"i1", "\xfe", -2},
      {"i2", "\xfe\xff", -2},
      {"i4", "\xfe\xff\xff\xff", -2},
      {"i8", "\xfe\xff\xff\xff\xff\xff\xff\xff", -2},
      {"u1", "\xfe", 254},
      {"u2", "\xfe\xff", 65534},
      {"u4", "\xfe\xff\xff\xff", 4294967294},
      {"u8", "\0\0\0\0\0\0\0\x80"s, 0x1p63}};
  for (auto [code, bytes, value] : cases) {
    EXPECT_THAT(read_array(npy(dictionary('<' + code, "1,"), bytes)).values, ElementsAre(value))
        << code;
    std::ranges::reverse(bytes);
    EXPECT_THAT(read_array(npy(dictionary('>' + code, "1,"), bytes)).values, ElementsAre(value))
        << code;
  }
}

TEST(Npy, ReadsEveryVersionAndAnyWritersDictionary) {
  for (const int version : {1, 2, 3}) {
    const NpyArray array =
        read_array(npy(R"({"shape":(1L,2L),"descr":"|u1", "fortran_order" : False})", "\1\2",
                       static_cast<char>(version)));
    EXPECT_THAT(array.shape, ElementsAre(1, 2));
    EXPECT_THAT(array.values, ElementsAre(1, 2));
  }
}

TEST(Npy, TurnsFortranArraysAcrossTheEdgesOfItsBlocks) {
  for (const std::array<int, 3> shape :
       {std::array{4001, 1, 35}, {2, 64001, 1}, {4000, 11, 3}, {3, 4, 5}, {0, 2, 2}}) {
    std::vector<std::int32_t> data;
    for (int k = 0; k < shape[2]; ++k) {
      for (int j = 0; j < shape[1]; ++j) {
        for (int i = 0; i < shape[0]; ++i) data.push_back((((i * shape[1]) + j) * shape[2]) + k);
      }
    }
    std::vector<double> expected(data.size());
    std::iota(expected.begin(), expected.end(), 0);
    const std::string sizes = fmt::format("{}", fmt::join(shape, ", "));
    EXPECT_TRUE(
        read_array(npy(dictionary("<i4", sizes, true), bytes_of<std::int32_t>(data))).values ==
        expected)
        << sizes;
  }
}

TEST(Npy, NamesTheCauseOfARefusal) {
  const std::string eight(8, '\0');
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"1,2\n3,4\n", "not in NumPy's .npy format"},
      {"PK\x03\x04rest", ".npz"},
      {"\x80\x04\x95rest", "pickle"},
      {npy(dictionary("|O", "1,"), eight), "pickle"},
      {npy(dictionary("<c8", "1,"), eight), "complex"},
      {npy(dictionary("<U2", "1,"), eight), "the type '<U2'"},
      {npy(dictionary("", "1,"), eight), "the type ''"},
      {npy("{'descr': [('a', '<f8')], 'fortran_order': False, 'shape': (1,)}", eight),
       "structured"},
      {npy(dictionary("<f8", "1,"), eight + '\0'), "accounts for only"},
      {npy(dictionary("<f8", "1000000, 1000000"), eight), "truncated"},
      {npy(dictionary("<f8", "4294967296, 4294967296"), ""), "no file could hold"},
      {npy(dictionary("<f8", "-1,"), eight), "a size was expected"},
      {npy(dictionary("<f8", "1 1"), eight), ") was expected"},
      {npy("{'descr': '<f8', 'shape': (1,)}", eight), "no fortran_order"},
      {npy(dictionary("<f8", "1,"), eight, 4), "version 4"}};
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { read_array(entry.first); }, test::is_refused_with("a.npy", entry.second));
  }
  const std::string whole = npy(dictionary("<f8", "1,"), eight, 2);
  for (std::size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT([&] { read_array(whole.substr(0, size)); }, test::is_refused_with("truncated"))
        << size;
  }
}

TEST(Npy, ReadsOtherProgramsFiles) {
  const auto folder = test::data_dir() / "tensors";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no files in " << folder;
  const NpyArray cube = read_npy(folder / "example_f64_big_endian_fortran.npy");
  EXPECT_THAT(cube.shape, ElementsAre(2, 3, 4));
  EXPECT_THAT(std::vector(cube.values.begin(), cube.values.begin() + 3), ElementsAre(0, 1, 2));
  EXPECT_THAT(read_npy(folder / "data_float32_2x3_corder.npy").values,
              ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(read_npy(folder / "data_float32_2x3_forder.npy").values,
              ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_THAT(read_npy(folder / "linspace.npy").shape, ElementsAre(11));
  EXPECT_THAT(read_npy(folder / "nans_inf.npy").values, testing::Contains(testing::IsNan()));
}

}  // namespace
}  // namespace gemmscope
