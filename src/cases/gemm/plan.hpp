#pragma once

// Chooses the kernels and precisions of each group, for any kind of plan.

#include <functional>
#include <regex>
#include <set>
#include <string>

#include "cases/gemm/study.hpp"

namespace gemmscope {

/// Google Benchmark's filter: an extended regular expression, which a leading '-' negates.
class Filter {
 public:
  explicit Filter(const std::string& text);

  /// A name may be written as the table has it, or as a result file does.
  [[nodiscard]] bool passes(const std::string& name) const;

 private:
  bool negated_;
  std::regex regex_;
};

/// Which rows a group has, besides what the options say.
struct Selection {
  bool usual = true;                  ///< The precisions of the options.
  std::set<const Precision*> stated;  ///< And these.
  bool lessons = true;                ///< If the problem is small.
};

class Planner {
 public:
  Planner(const StudyOptions& options, Device& device, std::span<const Kernel> kernels);

  using LayersIn = std::function<std::vector<Problem>(const Precision&)>;

  void add(std::string case_name, std::string size, const LayersIn& layers_in,
           const Selection& selection = {});
  /// Transfers cost the same in every precision, so one stands for all unless some are named.
  void add_pipeline(std::int64_t batch, const LayersIn& layers_in);

  Plan finish(std::optional<MlpOptions> mlp) &&;

 private:
  /// Unless it is there already or has no rows.
  void keep(Group group);
  [[nodiscard]] std::vector<const Kernel*> kernels_for(std::span<const Problem> layers,
                                                       const Selection& selection) const;
  [[nodiscard]] bool is_emulated(std::span<const Problem> layers) const;

  Plan plan_;
  Device* device_;
  Filter filter_;
  std::vector<const Kernel*> kernels_;
  std::set<std::string> names_;  ///< CASE/SIZE of each group.
  bool offered_ = false;         ///< There were rows before the filter.
  bool runnable_ = false;        ///< Some row's kernel has its precision.
};

}  // namespace gemmscope
