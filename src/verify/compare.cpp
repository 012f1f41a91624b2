#include "verify/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.hpp"

namespace gemmscope {
namespace {

struct Element {
  std::size_t row = 0;
  std::size_t column = 0;
  double got = 0;
  double expected = 0;
};

/// What has been seen of an output so far.
struct Tally {
  std::size_t count = 0;
  std::size_t wrong = 0;
  Element first_wrong;
  // Sums of squares.
  double excess = 0;
  double allowed = 0;
  double expected = 0;

  void add(const Element& element, const Tolerance& tolerance) {
    ++count;
    bool right = false;
    if (tolerance.exact()) {
      right = tolerance.is_exactly(element.got, element.column, element.expected);
    } else {
      const Allowance allowance = tolerance.at(element.row, element.column, element.expected);
      const double error = std::abs(element.got - element.expected);
      right = error <= allowance.worst();  // False for NaN.
      const double over = std::max(0.0, error - allowance.firm);
      const double typical = allowance.noise + allowance.carried;
      excess += over * over;
      allowed += typical * typical;
      expected += element.expected * element.expected;
    }
    if (!right && wrong++ == 0) first_wrong = element;
  }

  void add(const Tally& later) {
    if (wrong == 0) first_wrong = later.first_wrong;
    count += later.count;
    wrong += later.wrong;
    excess += later.excess;
    allowed += later.allowed;
    expected += later.expected;
  }
};

Fault judge(const Tally& tally, std::size_t columns, const Tolerance& tolerance,
            std::string_view against) {
  if (tally.wrong > 0) {
    const auto& [row, column, got, expected] = tally.first_wrong;
    std::string how = "small integers must be exact";
    if (std::isnan(got)) {
      how = "never written, or not a number";
    } else if (!tolerance.exact()) {
      how = fmt::format("error {:.2e}, bound {:.2e}", std::abs(got - expected),
                        tolerance.at(row, column, expected).worst());
    }
    return fmt::format("Y[{},{}] is {:.8g} and not {:.8g} ({}); {} of {} elements differ from {}",
                       row, column, got, expected, how, tally.wrong, tally.count, against);
  }
  // Among few elements one outlier moves the norm. Rows may be alike, so only some of them count.
  const auto independent = static_cast<double>(std::min(tally.count, 16 * columns));
  const double bound =
      tally.allowed * (1 + (Allowance::kNoiseTail * Allowance::kNoiseTail / independent));
  if (tally.excess <= bound) return std::nullopt;
  const double scale = tally.expected > 0 ? tally.expected : static_cast<double>(tally.count);
  return fmt::format("the error's norm against {} is {:.2e} beyond output rounding, bound {:.2e}",
                     against, std::sqrt(tally.excess / scale), std::sqrt(bound / scale));
}

template <typename Visit>
void visit_sample(const Output& y, std::int64_t n, const Fp64Sample& sample, Visit visit) {
  auto expected = sample.values.begin();
  for (const std::int64_t row : sample.rows) {
    for (const std::int64_t column : sample.columns) {
      visit(Element{.row = static_cast<std::size_t>(row),
                    .column = static_cast<std::size_t>(column),
                    .got = y[static_cast<std::size_t>((row * n) + column)],
                    .expected = *expected++});
    }
  }
}

}  // namespace

Fault compare(const Output& y, std::span<const float> expected, const Problem& problem,
              const Tolerance& tolerance) {
  const auto m = static_cast<std::size_t>(problem.m);
  const auto n = static_cast<std::size_t>(problem.n);
  const std::size_t grain = ceil_div(kGrainElements, n);
  std::vector<Tally> parts(ceil_div(m, grain));
  parallel_for(m, grain, [&](std::size_t begin, std::size_t end) {
    Tally part;
    for (std::size_t row = begin; row < end; ++row) {
      for (std::size_t column = 0; column < n; ++column) {
        const std::size_t place = (row * n) + column;
        part.add({row, column, y[place], expected[place]}, tolerance);
      }
    }
    parts[begin / grain] = part;
  });
  Tally tally;
  for (const Tally& part : parts) tally.add(part);
  return judge(tally, n, tolerance, "the FP32 reference");
}

Fault compare(const Output& y, const Fp64Sample& expected, const Problem& problem,
              const Tolerance& tolerance) {
  Tally tally;
  visit_sample(y, problem.n, expected,
               [&](const Element& element) { tally.add(element, tolerance); });
  return judge(tally, expected.columns.size(), tolerance, "FP64");
}

Fault compare_sums(std::span<const std::int32_t> y, std::span<const std::int32_t> expected,
                   std::int64_t n) {
  if (std::ranges::equal(y, expected)) return std::nullopt;
  const auto [got, right] = std::ranges::mismatch(y, expected);
  const std::int64_t place = got - y.begin();
  const auto wrong = std::inner_product(y.begin(), y.end(), expected.begin(), std::int64_t{0},
                                        std::plus<>(), std::not_equal_to<>());
  return fmt::format(
      "Y[{},{}] is {} and not {} (int8 sums must be exact); {} of {} elements differ", place / n,
      place % n, *got, *right, wrong, y.size());
}

double relative_error(const Output& y, std::int64_t n, const Fp64Sample& expected) {
  double error = 0;
  double size = 0;
  visit_sample(y, n, expected, [&](const Element& element) {
    error += std::pow(element.got - element.expected, 2);
    size += std::pow(element.expected, 2);
  });
  return std::sqrt(error / (size > 0 ? size : static_cast<double>(expected.values.size())));
}

Distance distance_between(const Output& y, std::span<const float> expected) {
  std::vector<Distance> parts(ceil_div(y.size(), kGrainElements));
  parallel_for(y.size(), kGrainElements, [&](std::size_t begin, std::size_t end) {
    double squares = 0;
    double worst = 0;
    for (std::size_t i = begin; i < end; ++i) {
      const double error = std::abs(y[i] - expected[i]);
      squares += error * error;
      worst = std::max(worst, error);
    }
    parts[begin / kGrainElements] = {squares / static_cast<double>(y.size()), worst};
  });
  Distance whole;
  for (const Distance& part : parts) {
    whole = {whole.mean_square + part.mean_square, std::max(whole.worst, part.worst)};
  }
  return whole;
}

}  // namespace gemmscope
