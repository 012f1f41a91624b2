// The factor in FP64: cuSOLVER's potrf and potrs. It is the vendor, and the last step of the
// ladder.

#include <cusolverDn.h>
#include <fmt/format.h>

#include "cuda/libraries.hpp"
#include "cuda/runtime.hpp"
#include "kernels/solver/elements.hpp"
#include "kernels/solver/factors.hpp"

namespace gemmscope::gpu {
namespace {

constexpr cublasFillMode_t kTriangle = CUBLAS_FILL_MODE_LOWER;

void check(cusolverStatus_t status, const char* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  const std::string message = fmt::format("{}: error {}", call, static_cast<int>(status));
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) throw OutOfMemory(message);
  throw DeviceError(message);
}

class CusolverFactor final : public Factor {
 public:
  CusolverFactor(std::int64_t n, Device& device)
      : n_(n),
        device_(device),
        matrix_(device.allocate(sizeof(double) * n * n)),
        info_(device.allocate(sizeof(int))) {
    cusolverDnHandle_t handle = nullptr;
    check(GEMMSCOPE_FROM(cusolver, cusolverDnCreate)(&handle), "cusolverDnCreate");
    handle_.reset(handle, GEMMSCOPE_FROM(cusolver, cusolverDnDestroy));
    check(GEMMSCOPE_FROM(cusolver, cusolverDnSetStream)(handle, cuda::native(device.stream())),
          "cusolverDnSetStream");
    std::size_t host_bytes = 0;
    check(GEMMSCOPE_FROM(cusolver, cusolverDnXpotrf_bufferSize)(
              handle, nullptr, kTriangle, n, CUDA_R_64F, matrix_.get(), n, CUDA_R_64F,
              &workspace_bytes_, &host_bytes),
          "cusolverDnXpotrf_bufferSize");
    workspace_ = device.allocate(workspace_bytes_);
    host_workspace_.resize(host_bytes);
  }

  void load(const SystemMatrix& a, const double* scale, double shift) override {
    load_panel(
        {a, scale, shift},
        Panel<double>{.data = reinterpret_cast<double*>(matrix_.get()), .rows = n_, .columns = n_},
        device_.stream());
  }

  std::optional<std::int64_t> factorize() override {
    check(GEMMSCOPE_FROM(cusolver, cusolverDnXpotrf)(
              handle_.get(), nullptr, kTriangle, n_, CUDA_R_64F, matrix_.get(), n_, CUDA_R_64F,
              workspace_.get(), workspace_bytes_, host_workspace_.data(), host_workspace_.size(),
              info()),
          "cusolverDnXpotrf");
    int minor = 0;
    device_.download(&minor, info(), sizeof minor);
    if (minor < 0) throw DeviceError("cusolverDnXpotrf: bad argument " + std::to_string(-minor));
    return minor > 0 ? std::optional<std::int64_t>(minor - 1) : std::nullopt;
  }

  void apply(double* vectors, std::int64_t count) override {
    check(GEMMSCOPE_FROM(cusolver, cusolverDnXpotrs)(handle_.get(), nullptr, kTriangle, n_, count,
                                                     CUDA_R_64F, matrix_.get(), n_, CUDA_R_64F,
                                                     vectors, n_, info()),
          "cusolverDnXpotrs");
  }

  [[nodiscard]] std::size_t bytes() const override {
    return sizeof(double) * n_ * n_ + workspace_bytes_;
  }
  [[nodiscard]] std::string label() const override { return "potrf, potrs"; }

 private:
  [[nodiscard]] int* info() const { return reinterpret_cast<int*>(info_.get()); }

  std::int64_t n_;
  Device& device_;
  Buffer matrix_;
  Buffer info_;
  Buffer workspace_;
  std::size_t workspace_bytes_ = 0;
  std::vector<std::byte> host_workspace_;
  std::shared_ptr<cusolverDnContext> handle_;
};

}  // namespace

std::unique_ptr<Factor> make_cusolver_factor(std::int64_t n, Device& device) {
  return std::make_unique<CusolverFactor>(n, device);
}

}  // namespace gemmscope::gpu
