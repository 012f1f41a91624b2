// FP64 Cholesky by OpenBLAS. The library starts a pool of spinning threads as it loads, so it is
// not linked, and a command that never gets here never has them.

#include <fmt/format.h>

#include "core/errors.hpp"
#include "kernels/cpu/solver.hpp"
#include "os/os.hpp"

namespace gemmscope::cpu {
namespace {

template <typename Function>
Function* openblas(const char* name) {
  constexpr const char* kLibrary = "libopenblas.so.0";
  static void* const library = os::load_library(kLibrary);
  void* symbol = os::find_symbol(library, name);
  if (symbol == nullptr) {
    throw Unsupported(
        fmt::format("FP64 Cholesky on the CPU needs OpenBLAS, and {} {}", kLibrary,
                    library == nullptr ? "was not found" : fmt::format("has no {}", name)));
  }
  return reinterpret_cast<Function*>(symbol);
}

// Fortran takes each argument by its address, and last the length of each string.
using Potrf = void(const char* triangle, const int* n, double* a, const int* pitch, int* info,
                   std::size_t);
using Potrs = void(const char* triangle, const int* n, const int* count, const double* a,
                   const int* pitch, double* b, const int* b_pitch, int* info, std::size_t);

class LapackFactor final : public Factor {
 public:
  LapackFactor(std::int64_t n, Device& device)
      : n_(static_cast<int>(n)), memory_(device.allocate(LapackFactor::bytes())) {
    openblas<void(int)>("openblas_set_num_threads")(device.info().cores);
  }

  void load(const SystemMatrix& a, const double* scale, double shift) override {
    in_parallel(a.n, a.n, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        double* row = data() + i * a.n;
        for (std::int64_t j = i; j < a.n; ++j) row[j] = a.data[i * a.n + j] * scale[i] * scale[j];
        row[i] += shift * row[i];
      }
    });
  }

  std::optional<std::int64_t> factorize() override {
    int info = 0;
    potrf_("L", &n_, data(), &n_, &info, 1);
    if (info < 0) throw DeviceError(fmt::format("dpotrf refused its argument {}", -info));
    // OpenBLAS takes NaN for a good pivot.
    for (std::int64_t i = 0; i < (info > 0 ? info - 1 : n_); ++i) {
      if (std::isnan(data()[i * n_ + i])) return i;
    }
    return info > 0 ? std::optional<std::int64_t>(info - 1) : std::nullopt;
  }

  void apply(double* vectors, std::int64_t count) override {
    const auto columns = static_cast<int>(count);
    int info = 0;
    potrs_("L", &n_, &columns, data(), &n_, vectors, &n_, &info, 1);
    if (info < 0) throw DeviceError(fmt::format("dpotrs refused its argument {}", -info));
  }

  [[nodiscard]] std::size_t bytes() const override { return sizeof(double) * n_ * n_; }

  /// On a processor that it does not know, OpenBLAS runs far slower kernels, and their name tells.
  [[nodiscard]] std::string label() const override {
    return fmt::format("OpenBLAS, {} kernels", openblas<char*()>("openblas_get_corename")());
  }

 private:
  [[nodiscard]] double* data() const { return reinterpret_cast<double*>(memory_.get()); }

  Potrf* potrf_ = openblas<Potrf>("dpotrf_");
  Potrs* potrs_ = openblas<Potrs>("dpotrs_");
  int n_;
  Buffer memory_;
};

}  // namespace

std::unique_ptr<Factor> make_lapack_factor(std::int64_t n, Device& device) {
  return std::make_unique<LapackFactor>(n, device);
}

}  // namespace gemmscope::cpu
