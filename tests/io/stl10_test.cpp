#include "io/tensors/stl10.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "input_error.hpp"
#include "paths.hpp"

namespace gemmscope {
namespace {

using test::is_refused_with;
using test::write_file;
using testing::ElementsAre;

constexpr std::size_t kPlane = kStl10Side * kStl10Side;

/// Three black images with the labels 1, 10 and 4.
class Stl10 : public testing::Test {
 public:
  Stl10() {
    write_file(images, std::string(3 * kStl10Features, '\0'));
    write_file(labels, "\x01\x0a\x04");
  }

  [[nodiscard]] auto reading(std::size_t most = 100) const {
    return [this, most] { return read_stl10(folder.path(), "test", most); };
  }

  test::TempDir folder;
  std::filesystem::path images = folder / "test_X.bin";
  std::filesystem::path labels = folder / "test_y.bin";
};

TEST_F(Stl10, TurnsColumnsIntoRows) {
  std::string bytes(3 * kStl10Features, '\0');
  bytes[kStl10Features + (2 * kPlane) + (95 * kStl10Side) + 7] = 42;  // Blue, column 95, row 7.
  write_file(images, bytes);
  const Images read = reading()();
  EXPECT_EQ(read.pixels.at(kStl10Features + (2 * kPlane) + (7 * kStl10Side) + 95), 42);
  EXPECT_EQ(std::ranges::count(read.pixels, 42), 1);
  EXPECT_THAT(read.labels, ElementsAre(1, 10, 4));
}

TEST_F(Stl10, ReadsNoMoreThanAsked) {
  const Images read = reading(2)();
  EXPECT_THAT(read.labels, ElementsAre(1, 10));
  EXPECT_EQ(read.pixels.size(), 2 * kStl10Features);
}

TEST_F(Stl10, NamesAFileThatIsMissingEmptyOrAFolder) {
  for (const auto& file : {labels, images}) {
    write_file(file, "");
    EXPECT_THAT(reading(), is_refused_with(file.string(), "is empty"));
    std::filesystem::remove(file);
    EXPECT_THAT(reading(), is_refused_with(file.string(), "is missing", "get-stl10"));
    std::filesystem::create_directory(file);
    EXPECT_THAT(reading(), is_refused_with(file.string(), "cannot be read"));
  }
}

TEST_F(Stl10, FindsATruncatedImageBeyondThoseAskedFor) {
  std::filesystem::resize_file(images, (3 * kStl10Features) - 1);
  EXPECT_THAT(reading(1), is_refused_with("test_X.bin", "truncated", "82943 bytes"));
}

TEST_F(Stl10, FindsAFileThatWasCutBetweenRecords) {
  write_file(labels, "\x01\x02");
  EXPECT_THAT(reading(), is_refused_with("2 labels", "3 images"));
  std::filesystem::resize_file(images, kStl10Features);
  EXPECT_THAT(reading(), is_refused_with("2 labels", "1 images"));
}

TEST_F(Stl10, NamesALabelOutOfRange) {
  for (const int label : {0, 11, 255}) {
    write_file(labels, std::string{1, 2, static_cast<char>(label)});
    EXPECT_THAT(reading(1),
                is_refused_with("test_y.bin", "label " + std::to_string(label) + " at byte 2"));
  }
}

TEST(RealStl10, HasItsKnownLabelsAndPixels) {
  const auto folder = test::data_dir() / "stl10";
  if (!std::filesystem::exists(folder / "train_X.bin")) GTEST_SKIP() << "no STL-10 in " << folder;
  const Images read = read_stl10(folder, "train", 5);
  EXPECT_THAT(read.labels, ElementsAre(2, 6, 2, 7, 4));
  const auto colour = [&](std::size_t row, std::size_t column) {
    const std::size_t red = (row * kStl10Side) + column;
    return std::vector<int>{read.pixels[red], read.pixels[red + kPlane],
                            read.pixels[red + (2 * kPlane)]};
  };
  // From the first image as an upright PNG.
  EXPECT_THAT(colour(0, 95), ElementsAre(162, 159, 126));
  EXPECT_THAT(colour(70, 20), ElementsAre(177, 161, 139));
}

}  // namespace
}  // namespace gemmscope
