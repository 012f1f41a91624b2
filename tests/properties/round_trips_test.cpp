// Whatever is stored comes back.

#include <algorithm>
#include <map>

#include "core/numeric/numbers.hpp"
#include "io/results/results.hpp"
#include "io/tensors/npy.hpp"
#include "io/tensors/safetensors.hpp"
#include "made_up.hpp"
#include "paths.hpp"
#include "support/draws.hpp"

namespace gemmscope::test {
namespace {

std::vector<std::int64_t> any_shape(Draws& draws) {
  return draws.several(draws.between(0, 4), [&] { return std::int64_t{draws.between(0, 6)}; });
}

std::int64_t count_in(const std::vector<std::int64_t>& shape) {
  return static_cast<std::int64_t>(size_of_array(shape, 1).value());
}

/// Tells the two zeros apart, and one NaN from another.
template <typename T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return bytes_of<T>(a) == bytes_of<T>(b);
}

Row any_row(Draws& draws, int number) {
  const auto amount = [&] { return draws.amount(20); };
  const auto perhaps = [&] { return draws.coin() ? std::optional(amount()) : std::nullopt; };
  const std::string precision(draws.among(precisions()).name);
  Row row = made_up_row(precision, draws.text() + std::to_string(number), 1);
  row.label = draws.text();
  row.vendor = draws.coin();
  row.set("rel_error", perhaps());
  row.set("mse", perhaps());
  if (draws.between(0, 3) == 0) {
    const Status status = draws.among({Status::wrong, Status::skipped, Status::accuracy_only});
    if (status == Status::skipped) row.label.clear();
    return untimed(row, status, draws.text());
  }
  row.samples = draws.several(draws.between(1, 9), [&] { return Sample{1, amount(), 0}; });
  row.set("call_us", perhaps());
  row.set("cast_us", perhaps());
  row.throttle_reasons = draws.several(draws.between(0, 2), [&] { return draws.text(); });
  if (draws.coin()) {
    set_metrics(row, {{"joules", amount()}, {"watts", amount()}, {"meter_overhead", amount()}});
    row.set("sampled_watts", perhaps());
    row.set("cast_joules", perhaps());
  }
  if (draws.coin()) {
    row.set("burst_us", amount());
    row.trace = {{amount(), amount(), perhaps(), {}, perhaps()}};
  }
  return row;
}

gemmscope::Run any_run(Draws& draws) {
  int number = 0;
  gemmscope::Run run =
      made_up_run(draws.several(draws.between(1, 6), [&] { return any_row(draws, ++number); }));
  run.context["note"] = draws.text();
  return run;
}

TEST(RoundTrips, ANumberComesBackRoundedOnceInEveryType) {
  for_seeds(1000, [](Draws& draws) {
    const Type type = draws.among({Type::f64, Type::f32, Type::tf32, Type::f16, Type::bf16,
                                   Type::e4m3, Type::e5m2, Type::e2m1, Type::i8, Type::i4});
    std::vector<float> values = draws.several(32, [&] {
      return draws.coin() ? draws.finite_float() : static_cast<float>(-draws.amount(16));
    });
    std::vector<double> stored(values.size());
    std::vector<float> back(values.size());
    encode(values, type, stored.data());
    decode(stored.data(), type, back);
    for (float& value : values) value = round_to(type, value);
    EXPECT_TRUE(same_bits(back, values)) << name_of(type);
    for (float& value : values) value = round_to(type, value);
    EXPECT_TRUE(same_bits(back, values)) << name_of(type) << ", rounded again";
  });
}

TEST(RoundTrips, NpyKeepsEveryBit) {
  const TempDir folder;
  for_seeds(100, [&](Draws& draws) {
    NpyArray array{.shape = any_shape(draws)};
    array.values =
        draws.several(count_in(array.shape), [&] { return std::bit_cast<double>(draws.bits()); });
    write_npy(folder / "a.npy", array);
    const NpyArray back = read_npy(folder / "a.npy");
    EXPECT_EQ(back.shape, array.shape);
    EXPECT_TRUE(same_bits(back.values, array.values));
  });
}

TEST(RoundTrips, SafetensorsKeepEveryBitNameAndNote) {
  const TempDir folder;
  for_seeds(100, [&](Draws& draws) {
    std::map<std::string, std::vector<float>> values;
    std::vector<FloatTensor> tensors;
    Metadata notes;
    for (int i = draws.between(0, 5); i > 0; --i) {
      const std::string name = draws.text() + std::to_string(i);
      const std::vector<std::int64_t> shape = any_shape(draws);
      values[name] = draws.several(count_in(shape), [&] { return draws.finite_float(); });
      tensors.push_back({name, shape, values[name]});
      notes[name] = draws.text();
    }
    write_safetensors(folder / "a", tensors, notes);
    Safetensors back(folder / "a");
    EXPECT_EQ(back.metadata(), notes);
    ASSERT_EQ(back.tensors().size(), tensors.size());
    for (const TensorEntry& entry : back.tensors()) {
      ASSERT_TRUE(same_bits(back.read(entry), values.at(entry.name)));
      EXPECT_EQ(entry.shape, std::ranges::find(tensors, entry.name, &FloatTensor::name)->shape);
    }
  });
}

TEST(RoundTrips, AResultFileKeepsEveryFigureAndText) {
  const TempDir folder;
  for_seeds(100, [&](Draws& draws) {
    const gemmscope::Run run = any_run(draws);
    write_file(folder / "run.json", to_json(run));
    const gemmscope::Run back = read_run(folder / "run.json");
    EXPECT_EQ(to_csv(back), to_csv(run));
    EXPECT_EQ(to_json(back), to_json(run));
    EXPECT_EQ(back.context.at("note"), run.context.at("note"));
  });
}

}  // namespace
}  // namespace gemmscope::test
