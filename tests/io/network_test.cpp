#include "io/tensors/network.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <limits>

#include "core/numeric/numbers.hpp"
#include "input_error.hpp"
#include "io/tensors/safetensors.hpp"
#include "paths.hpp"

namespace gemmscope {
namespace {

using namespace std::string_literals;
using testing::Each;
using testing::ElementsAre;

constexpr std::int64_t kFeatures = 5;

/// A tensor that is `value` throughout.
struct Flat {
  std::string name;
  std::vector<std::int64_t> shape;
  float value = 1;
};

std::string with_header(const std::string& header, std::string_view data = {}) {
  const std::uint64_t length = header.size();
  return std::string(bytes_of(std::span(&length, 1))).append(header).append(data);
}

std::string file_of(const std::vector<Flat>& tensors, std::string_view metadata = "{}",
                    std::string_view dtype = "F32", Type type = Type::f32) {
  std::string header = fmt::format(R"({{"__metadata__":{})", metadata);
  std::string data;
  for (const Flat& tensor : tensors) {
    const std::vector<float> values(size_of_array(tensor.shape, 1).value(), tensor.value);
    std::vector<double> stored(values.size() + 1);
    encode(values, type, stored.data());
    const std::size_t begin = data.size();
    data += bytes_of<double>(stored).substr(0, values.size() * size_of(type));
    header += fmt::format(R"(,"{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                          tensor.name, dtype, fmt::join(tensor.shape, ","), begin, data.size());
  }
  return with_header(header + '}', data);
}

Network read(const std::string& contents) {
  const test::TempDir folder;
  test::write_file(folder / "mlp.safetensors", contents);
  return read_network(folder / "mlp.safetensors", kFeatures);
}

/// Two layers without biases, and `more`.
std::vector<Flat> layers_and(std::vector<Flat> more = {}) {
  more.insert(more.end(), {{"0.weight", {3, kFeatures}}, {"2.weight", {2, 3}}});
  return more;
}

void expect_refusals(const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { read(entry.first); }, test::is_refused_with("mlp.safetensors", entry.second));
  }
}

TEST(NetworkFile, ComesBackAsItWasWritten) {
  const Network network{kFeatures, 1,        2,          {1, 2, 3, 4, 0.1F}, {6},
                        {7, 8},    {9, -10}, 0.4467106F, 1 / 3.0F,           {{"seed", "\"1\"\n"}}};
  const test::TempDir folder;
  write_network(folder / "a", network);
  const Network back = read_network(folder / "a", kFeatures);
  EXPECT_EQ(
      std::tie(back.hidden, back.classes, back.w1, back.b1, back.w2, back.b2),
      std::tie(network.hidden, network.classes, network.w1, network.b1, network.w2, network.b2));
  EXPECT_EQ(std::tie(back.mean, back.std, back.notes),
            std::tie(network.mean, network.std, network.notes));
  write_network(folder / "b", back);
  EXPECT_EQ(test::read_file(folder / "a"), test::read_file(folder / "b"));
  EXPECT_EQ(Safetensors(folder / "a").metadata().at("format"), "pt");
}

TEST(NetworkFile, FindsLayersByShapeInEveryType) {
  for (const auto& [dtype, type] : {std::pair("F32", Type::f32),
                                    {"F16", Type::f16},
                                    {"BF16", Type::bf16},
                                    {"F64", Type::f64}}) {
    const Network network = read(
        file_of({{"p", {2}, 4}, {"q", {2, 14000}, 3}, {"r", {14000}, 2}, {"s", {14000, 5}, -1.5}},
                "null", dtype, type));
    EXPECT_EQ(network.w1, std::vector(70000, -1.5F));
    EXPECT_EQ(network.b1, std::vector(14000, 2.0F));
    EXPECT_EQ(network.w2, std::vector(28000, 3.0F));
    EXPECT_THAT(network.b2, ElementsAre(4, 4));
    EXPECT_FALSE(network.mean || network.std);
  }
}

TEST(NetworkFile, BiasesAreOptional) {
  const Network network = read(file_of(layers_and({{"2.bias", {2}, 7}})));
  EXPECT_THAT(network.b1, ElementsAre(0, 0, 0));
  EXPECT_THAT(network.b2, ElementsAre(7, 7));
}

TEST(NetworkFile, PairsBiasesOfOneSizeByName) {
  for (const auto& [w1, b1, w2, b2] :
       {std::array{"m.fc1.weight", "m.fc1.bias", "m.fc10.weight", "m.fc10.bias"},
        {"W1", "b1", "W2", "b2"},
        {"weight_in", "bias_in", "weight_out", "bias_out"}}) {
    const Network network = read(file_of({{b2, {2}, 4}, {w1, {2, 5}}, {w2, {2, 2}}, {b1, {2}, 3}}));
    EXPECT_THAT(network.b1, Each(3));
    EXPECT_THAT(network.b2, Each(4));
  }
}

TEST(NetworkFile, AHeaderLengthMayLookLikeAPickle) {
  const std::size_t length = little_endian(file_of(layers_and(), "{}"));
  const std::string file = file_of(layers_and(), "{}" + std::string(0x280 - length, ' '));
  ASSERT_TRUE(is_pickle(file));
  EXPECT_EQ(read(file).hidden, 3);
}

TEST(NetworkFile, ReadsTheNormalizationAsPythonPrintsIt) {
  const Network network = read(file_of(layers_and(), R"j({"mean":"(0.5, 0.5)","std":"2.5e-1"})j"));
  EXPECT_EQ(network.mean, 0.5F);
  EXPECT_EQ(network.std, 0.25F);
  expect_refusals({{file_of(layers_and(), R"({"mean":"[0.4, 0.5]"})"), "by channel"},
                   {file_of(layers_and(), R"({"mean":"nan"})"), "not a number"},
                   {file_of(layers_and(), R"({"mean":""})"), "not a number"},
                   {file_of(layers_and(), R"({"std":"0"})"), "not above 0"}});
}

TEST(NetworkFile, RefusesAnotherNetwork) {
  expect_refusals(
      {{file_of({}), "it has 0"},
       {file_of(layers_and({{"4.weight", {2, 2}}})), "it has 3, '4.weight' [2, 2]"},
       {file_of(layers_and({{"1.weight", {3}}})), "more than two linear layers: '1.weight' [3]"},
       {file_of(layers_and({{"1.bias", {3}}, {"0.bias", {3}}})), "layers: '1.bias' [3]"},
       {file_of(layers_and({{"class_weights", {2}}})), "'class_weights' [2]"},
       {file_of(layers_and({{"temperature", {2}}})), "'temperature' [2]"},
       {file_of(layers_and({{"temperature", {}}})), "'temperature' []"},
       {file_of(layers_and({{"0.bias", {2}}})), "'0.bias' [2] does not fit '0.weight' [3, 5]"},
       {file_of({{"a", {5, 3}}, {"b", {3, 2}}}), "transposed"},
       {file_of({{"a", {3, 4}}, {"b", {2, 3}}}), "wrong shapes"},
       {file_of({{"a", {3, 5}}, {"b", {2, 4}}}), "[hidden, 5] and [classes, hidden]"},
       {file_of({{"a", {0, 5}}, {"b", {1000000000000, 0}}}), "empty layer"},
       {file_of({{"a", {5, 5}}, {"b", {5, 5}}}), "could be the first layer"},
       {file_of({{"p", {2, 5}}, {"q", {2, 2}}, {"r", {2}}}), "either layer's bias"},
       {file_of(layers_and(), "{}", "I8", Type::i8), "as 'I8'"}});
}

TEST(NetworkFile, RefusesNumbersThatAreNotFinite) {
  using Floats = std::numeric_limits<float>;
  std::string large = file_of(layers_and(), "{}", "F64", Type::f64);
  large.replace(large.size() - 8, 8, bytes_of<double>(std::array{1e300}));
  expect_refusals({{file_of(layers_and({{"0.bias", {3}, Floats::quiet_NaN()}})), "holds NaN"},
                   {file_of(layers_and({{"0.bias", {3}, 1e6}}), "{}", "F16", Type::f16),
                    "holds infinity at element 0 of '0.bias'"},
                   {large, "1e+300, which is beyond FP32's range, at element 5 of '2.weight'"}});
}

TEST(NetworkFile, RefusesDamage) {
  const auto entry = [](const char* name, const char* shape, const char* offsets) {
    return fmt::format(R"("{}":{{"dtype":"F32","shape":{},"data_offsets":{}}})", name, shape,
                       offsets);
  };
  const std::string first = '{' + entry("a", "[2]", "[0,8]") + ',';
  const std::string data(12, '\0');
  const std::string whole = file_of(layers_and());
  expect_refusals(
      {{"", "is empty"},
       {"PK\x03\x04 an archive", "save_file(torch.load("},
       {"\x80\x02\x8a\x0al\xfc\x9c\x46\xf9 j\xa8P\x19.", "is a Python pickle"},
       {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
       {"<!DOCTYPE html><html>", "not in the safetensors format"},
       {std::string(8, '\xff') + "{}", "a header of 18446744073709551615 bytes"},
       {whole + '\0', "accounts for only"},
       {with_header("{\"a\":"), "not a JSON object"},
       {with_header("{\"a\":" + std::string(1000, '[')), "nested too deeply"},
       {with_header(R"({"a\n":3})"), "'a\\x0a' has no valid dtype"},
       {with_header(first + entry("a", "[1]", "[8,12]") + '}', data), "names 'a' twice"},
       {with_header(first + entry("b", "[2]", "[4,12]") + '}', data), "overlaps"},
       {with_header(first + entry("b", "[0]", "[12,12]") + '}', data), "bytes that no tensor has"},
       {with_header(first + entry("b", "[2]", "[8,12]") + '}', data), "is not the 4 bytes"},
       {with_header(first + entry("b", "[-1]", "[8,12]") + '}', data), "no valid shape"},
       {with_header(first + entry("b", "[1]", "[12,8]") + '}', data), "no valid data_offsets"},
       {with_header(first + entry("b", "[4294967296,4294967296]", "[8,8]") + '}'), "inconsistent"},
       {with_header(first + entry("b", "[250000000000]", "[8,1000000000008]") + '}'),
        "truncated"}});
  for (std::size_t size = 1; size < whole.size(); ++size) {
    expect_refusals({{whole.substr(0, size), "truncated"}});
  }
}

TEST(NetworkFile, ReadsTheTensorsOfAnotherProgram) {
  const auto path = test::data_dir() / "tensors/jl_with_metadata.safetensors";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "no " << path;
  Safetensors source(path);
  EXPECT_EQ(source.tensors().size(), 36);
  EXPECT_EQ(source.metadata().at("version"), "2.2");
  for (const auto& [name, last] : {std::pair("float64_3", -0.774397),
                                   {"float32_3", 0.474756},
                                   {"float16_3", 0.454834},
                                   {"bfloat16_3", 0.84375}}) {
    const auto tensor = std::ranges::find(source.tensors(), name, &TensorEntry::name);
    ASSERT_NE(tensor, source.tensors().end()) << name;
    EXPECT_NEAR(source.read(*tensor).at(2), last, 1e-6) << name;
  }
}

}  // namespace
}  // namespace gemmscope
