#include "cases/pipeline/host_pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <utility>

#include "core/errors.hpp"
#include "os/os.hpp"

namespace gemmscope {
namespace {

// Each chunk reads all of the weights, so one that is bound by memory takes as long as a larger
// one. Multiples of 256 rows also keep every operand aligned.
constexpr std::array<std::int64_t, 3> kChunkRows{256, 512, 1024};

struct NamedStep {
  const char* name;
  double Steps::* total;
};
constexpr NamedStep kUpload{"h2d", &Steps::h2d_us};
constexpr NamedStep kCast{"cast", &Steps::cast_us};
constexpr NamedStep kKernels{"kernels", &Steps::kernel_us};
constexpr NamedStep kDownload{"d2h", &Steps::d2h_us};

/// Rows of the batch that are uploaded together, and the call that takes them.
struct Chunk {
  std::shared_ptr<const OperandPool> slices;  ///< `call` points into it.
  Call call;
  int index = 0;
  std::size_t first = 0;  ///< Both count X's elements.
  std::size_t count = 0;
  Marker uploaded;
};

void require_host_memory(std::size_t bytes) {
  // Linux grants more than it has, and kills the process once the pages are written.
  if (const std::size_t free = os::available_memory_bytes(); bytes > free) {
    throw OutOfMemory(
        fmt::format("it needs {} bytes of host memory, and {} are free", bytes, free));
  }
}

}  // namespace

std::string_view name_of(Transfer transfer) {
  constexpr std::array<std::string_view, kTransfers.size()> kNames{"pageable", "pinned", "bytes",
                                                                   "graph", "overlap"};
  return kNames.at(static_cast<std::size_t>(transfer));
}

/// Names the steps of a call for a profiler and, if asked to, times them on the device.
class HostPipeline::Stopwatch {
 public:
  explicit Stopwatch(HostTransfers& transfers) : transfers_(&transfers) {}

  void begin_call(bool marked) {
    marked_ = marked;
    if (marked) used_ = 0;
  }

  /// The next step begins here, and not where the one before it ended.
  void start(Stream stream) { mark(nullptr, stream); }

  template <typename Work>
  void step(const NamedStep& step, Stream stream, const Work& work) {
    const Range range(*transfers_, step.name);
    work();
    mark(step.total, stream);
  }

  [[nodiscard]] Steps steps() const {
    Steps steps;
    for (std::size_t i = 1; i < used_; ++i) {
      if (marks_[i].ends == nullptr) continue;
      steps.*marks_[i].ends +=
          1e6 * transfers_->seconds_between(marks_[i - 1].marker, marks_[i].marker);
    }
    return steps;
  }

 private:
  struct Mark {
    Marker marker;
    double Steps::* ends = nullptr;
  };

  void mark(double Steps::* ends, Stream stream) {
    if (!marked_) return;
    if (used_ == marks_.size()) marks_.push_back({transfers_->make_marker(true)});
    marks_[used_].ends = ends;
    transfers_->mark(marks_[used_++].marker, stream);
  }

  HostTransfers* transfers_;
  std::vector<Mark> marks_;
  std::size_t used_ = 0;
  bool marked_ = false;
};

HostPipeline::HostPipeline(OperandPool& pool, HostInput input, Choose choose)
    : pool_(&pool),
      device_(&pool.device()),
      transfers_(device_->host_transfers()),
      input_(std::move(input)),
      choose_(std::move(choose)),
      count_(elements(pool.layers().front().m, pool.layers().front().k)),
      type_(pool.layers().front().x.type),
      pageable_logits_(elements(pool.layers().back().m, pool.layers().back().n)),
      pinned_logits_(transfers_->allocate_pinned(pageable_logits_.size() * sizeof(float))) {
  const Candidate candidate = choose_(pool);
  config_ = candidate.label;
  units_ = candidate.units;
  whole_ = candidate.prepare();
}

std::vector<Inference> HostPipeline::ways(Transfer transfer) {
  switch (transfer) {
    case Transfer::pageable:
      return {from_floats(pageable_floats(), pageable_logits_)};
    case Transfer::pinned:
      return {from_floats(pinned_floats(), pinned_logits())};
    case Transfer::bytes:
      return {direct(through_copies(), pinned_logits())};
    case Transfer::graph:
      return {captured("copied", through_copies()), captured("mapped", through_mapped_memory())};
    case Transfer::overlap:
      break;
  }
  const std::int64_t batch = pool_->layers().front().m;
  std::vector<Inference> ways;
  for (const std::int64_t rows : kChunkRows) {
    if (rows < batch || ways.empty()) ways.push_back(in_chunks(std::min(rows, batch)));
  }
  return ways;
}

void HostPipeline::poison(const Inference& inference) {
  constexpr std::byte kPoison{0xFF};
  pool_->poison();
  device_->fill(pool_->input(0), kPoison, count_ * size_of(type_));
  if (float_staging_) device_->fill(float_staging_.get(), kPoison, count_ * sizeof(float));
  if (pixel_staging_) device_->fill(pixel_staging_.get(), kPoison, count_);
  device_->synchronize();
  std::ranges::fill(inference.logits, std::numeric_limits<float>::quiet_NaN());
}

Inference HostPipeline::from_floats(const void* images, std::span<float> logits) {
  void* x = pool_->input(0);
  void* arrival = type_ == Type::f32 ? x : float_staging();
  const auto enqueue = [=, this](Stopwatch& watch) {
    Stream stream = device_->stream();
    watch.start(stream);
    watch.step(kUpload, stream,
               [&] { transfers_->copy(arrival, images, count_ * sizeof(float), stream); });
    if (arrival != x) {
      watch.step(kCast, stream, [&] {
        transfers_->cast(x, type_, static_cast<const float*>(arrival), count_, stream);
      });
    }
    watch.step(kKernels, stream, [&] { whole_(0, stream); });
    watch.step(kDownload, stream, [&] {
      transfers_->copy(logits.data(), device_logits(), logits.size_bytes(), stream);
    });
  };
  return direct(enqueue, logits);
}

HostPipeline::Enqueue HostPipeline::through_copies() {
  return [this, pixels = pinned_pixels(), logits = pinned_logits()](Stopwatch& watch) {
    Stream stream = device_->stream();
    auto* arrival = reinterpret_cast<std::uint8_t*>(pixel_staging_.get());
    watch.start(stream);
    watch.step(kUpload, stream, [&] { transfers_->copy(arrival, pixels, count_, stream); });
    watch.step(kCast, stream, [&] {
      transfers_->normalize(pool_->input(0), type_, arrival, count_, input_.normalization, stream);
    });
    watch.step(kKernels, stream, [&] { whole_(0, stream); });
    watch.step(kDownload, stream, [&] {
      transfers_->copy(logits.data(), device_logits(), logits.size_bytes(), stream);
    });
  };
}

// Handing work to a copy engine and back costs microseconds each way. Here kernels read and write
// the host's memory themselves, so the cast is part of the upload.
HostPipeline::Enqueue HostPipeline::through_mapped_memory() {
  return [this, pixels = pinned_pixels(), logits = pinned_logits()](Stopwatch& watch) {
    Stream stream = device_->stream();
    watch.start(stream);
    watch.step(kUpload, stream, [&] {
      transfers_->normalize(pool_->input(0), type_, pixels, count_, input_.normalization, stream);
    });
    watch.step(kKernels, stream, [&] { whole_(0, stream); });
    watch.step(kDownload, stream, [&] {
      transfers_->cast(logits.data(), Type::f32, device_logits(), logits.size(), stream);
    });
  };
}

// All kernels share one stream: each fills the device, and a launch owns its workspace.
Inference HostPipeline::in_chunks(std::int64_t rows) {
  const std::uint8_t* pixels = pinned_pixels();
  const Problem& hidden = pool_->layers().front();
  std::vector<Chunk> chunks;
  std::string config;
  std::vector<Unit> units(units_.size());
  const auto add_chunks = [&](std::int64_t first, std::int64_t each, std::int64_t count) {
    const auto slices = std::make_shared<const OperandPool>(pool_->slices(first, each, count));
    const Candidate candidate = choose_(*slices);
    const Call call = candidate.prepare();
    if (first == 0) config = candidate.label;
    // If the last chunk sums in FP32 and the others in FP16, the looser bound must hold.
    std::ranges::transform(units, candidate.units, units.begin(), std::ranges::max);
    for (int index = 0; index < count; ++index) {
      chunks.push_back({slices, call, index, elements(first + (index * each), hidden.k),
                        elements(each, hidden.k), transfers_->make_marker(false)});
    }
  };
  add_chunks(0, rows, hidden.m / rows);
  if (const std::int64_t rest = hidden.m % rows; rest > 0) add_chunks(hidden.m - rest, rest, 1);

  const auto enqueue = [this, pixels, chunks, logits = pinned_logits()](Stopwatch& watch) {
    Stream upload = transfers_->upload_stream();
    Stream stream = device_->stream();
    for (const Chunk& chunk : chunks) {
      auto* arrival = reinterpret_cast<std::uint8_t*>(pixel_staging_.get()) + chunk.first;
      watch.start(upload);
      watch.step(kUpload, upload,
                 [&] { transfers_->copy(arrival, pixels + chunk.first, chunk.count, upload); });
      transfers_->mark(chunk.uploaded, upload);
      transfers_->wait(stream, chunk.uploaded);
      watch.start(stream);
      watch.step(kCast, stream, [&] {
        transfers_->normalize(chunk.slices->input(static_cast<std::size_t>(chunk.index)), type_,
                              arrival, chunk.count, input_.normalization, stream);
      });
      watch.step(kKernels, stream, [&] { chunk.call(chunk.index, stream); });
    }
    watch.step(kDownload, stream, [&] {
      transfers_->copy(logits.data(), device_logits(), logits.size_bytes(), stream);
    });
  };
  Inference inference = direct(enqueue, pinned_logits());
  inference.label = chunks.size() == 1 ? "1 chunk" : fmt::format("{} x {}", chunks.size(), rows);
  inference.config = config;
  inference.units = units;
  inference.marks_apart = true;
  return inference;
}

Inference HostPipeline::direct(Enqueue enqueue, std::span<float> logits) {
  const auto watch = std::make_shared<Stopwatch>(*transfers_);
  return {.config = config_,
          .units = units_,
          .run =
              [this, watch, enqueue = std::move(enqueue)](bool marked) {
                watch->begin_call(marked);
                enqueue(*watch);
                device_->synchronize();
              },
          .steps = [watch] { return watch->steps(); },
          .logits = logits};
}

Inference HostPipeline::captured(std::string label, const Enqueue& enqueue) {
  const auto watch = std::make_shared<Stopwatch>(*transfers_);
  const auto capture = [&](bool marked) {
    return transfers_->capture([watch, enqueue, marked] {
      watch->begin_call(marked);
      enqueue(*watch);
    });
  };
  return {.label = std::move(label),
          .config = config_,
          .units = units_,
          .run =
              [this, plain = capture(false), with_marks = capture(true)](bool marked) {
                (marked ? with_marks : plain)();
                device_->synchronize();
              },
          .steps = [watch] { return watch->steps(); },
          .marks_apart = true,
          .logits = pinned_logits()};
}

const std::uint8_t* HostPipeline::pinned_pixels() {
  if (!input_.pixels) throw Unsupported("this fill has no images to upload as bytes");
  if (!pinned_pixels_) {
    require_host_memory(count_);
    pixel_staging_ = device_->allocate(count_);
    pinned_pixels_ = transfers_->allocate_pinned(count_);
    input_.pixels({reinterpret_cast<std::uint8_t*>(pinned_pixels_.get()), count_});
  }
  return reinterpret_cast<const std::uint8_t*>(pinned_pixels_.get());
}

const void* HostPipeline::pinned_floats() {
  if (!pinned_floats_) {
    require_host_memory(count_ * sizeof(float));
    pinned_floats_ = transfers_->allocate_pinned(count_ * sizeof(float));
    device_->download(pinned_floats_.get(), input_.values->data.get(), count_ * sizeof(float));
  }
  return pinned_floats_.get();
}

const void* HostPipeline::pageable_floats() {
  if (pageable_floats_.empty()) {
    require_host_memory(count_ * sizeof(float));
    pageable_floats_ = download_floats(*device_, input_.values->data, count_);
  }
  return pageable_floats_.data();
}

void* HostPipeline::float_staging() {
  if (!float_staging_) float_staging_ = device_->allocate(count_ * sizeof(float));
  return float_staging_.get();
}

std::span<float> HostPipeline::pinned_logits() const {
  return {reinterpret_cast<float*>(pinned_logits_.get()), pageable_logits_.size()};
}

const float* HostPipeline::device_logits() const {
  return static_cast<const float*>(pool_->sets(1).front().y);
}

}  // namespace gemmscope
