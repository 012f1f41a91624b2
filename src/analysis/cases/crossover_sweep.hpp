#pragma once

// The two questions that are asked along a sweep of sizes, as readings for `find_crossover`.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/cases/crossover.hpp"
#include "core/results/run.hpp"
#include "core/shape.hpp"

namespace gemmscope {

/// Shapes that differ in one size: the batch, or else all three sides.
struct Sweep {
  std::string case_name;  ///< "layer1", "layer2" or "gemm".
  bool square = false;
  std::int64_t n = 0;  ///< With `k`, unused by squares.
  std::int64_t k = 0;
  bool fp32_output = false;
  SearchRange range;

  [[nodiscard]] Shape shape_at(std::int64_t size) const {
    return square ? Shape{size, size, size} : Shape{size, n, k};
  }
};

enum class Question : std::uint8_t { tensor_pays, compute_bound };

struct SweepFinding {
  Question question = Question::tensor_pays;
  std::string precision;
  std::optional<Crossover> measured;   ///< Empty if no size gave a reading.
  std::optional<Crossover> predicted;  ///< Empty if a peak is unknown.
};

struct SweepResult {
  Sweep sweep;
  std::vector<SweepFinding> findings;
  std::vector<Row> rows;  ///< All that was run, by size.
};

/// What a caller who holds X in FP32 waits for: the cast, the host's call and the kernel.
double charged_us(const Row& row);

/// The timed row of this batch and precision that is charged least; null if there is none. In fp32
/// it is off the Tensor Cores, and in any other precision on them.
const Row* cheapest(std::span<const Row> rows, std::int64_t batch, std::string_view precision);

/// The charged time of `plain` over that of `tensor`, sample by sample. Either may be null.
std::vector<double> tensor_readings(const Row* plain, const Row* tensor);

/// `ceilings`, with the rate of `largest`'s unit lowered to what that row reaches, if it is well
/// past the ridge: a library can be bound by its arithmetic at well under the rate of a loop in
/// registers.
Peaks attainable(Peaks ceilings, const Row* largest);

/// Above 1 for a sample that is bound by compute: it takes a fifth longer than its bytes need, and
/// its arithmetic needs half of its time. Neither test will do alone, since a call that waits on
/// latency passes the first, and one that hides its arithmetic behind its reads passes the second.
std::vector<double> compute_readings(const Row* row, const Peaks& ceilings);

/// The roofline's one reading for each question, or none if a peak is unknown. No samples are read.
std::vector<double> predicted_tensor_readings(const Row& plain, const Row& tensor,
                                              const Peaks& peaks);
std::vector<double> predicted_compute_readings(const Row& row, const Peaks& peaks);

}  // namespace gemmscope
