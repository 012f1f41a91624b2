#include "study/courier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <utility>

#include "core/errors.hpp"
#include "core/os.hpp"

namespace gemmscope {
namespace {

// Each chunk reads all of the weights, so one that is bound by memory takes as long as a larger
// one. Multiples of 256 rows also keep every operand aligned.
constexpr std::array<std::int64_t, 3> kChunkRows{256, 512, 1024};

struct Step {
  const char* name;
  double Steps::* total;
};
constexpr Step kUpload{"h2d", &Steps::h2d_us};
constexpr Step kCast{"cast", &Steps::cast_us};
constexpr Step kKernels{"kernels", &Steps::kernel_us};
constexpr Step kDownload{"d2h", &Steps::d2h_us};

/// Rows of the batch that are uploaded together, and the call that takes them.
struct Chunk {
  std::shared_ptr<const Rig> slices;  ///< `call` points into it.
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

/// Names the steps of a call for a profiler and, if asked to, times them on the device.
class Courier::Stopwatch {
 public:
  explicit Stopwatch(Link& link) : link_(&link) {}

  void begin_call(bool marked) {
    marked_ = marked;
    if (marked) used_ = 0;
  }

  /// The next step begins here, and not where the one before it ended.
  void start(Stream stream) { mark(nullptr, stream); }

  template <typename Work>
  void step(const Step& step, Stream stream, const Work& work) {
    const Range range(*link_, step.name);
    work();
    mark(step.total, stream);
  }

  [[nodiscard]] Steps steps() const {
    Steps steps;
    for (std::size_t i = 1; i < used_; ++i) {
      if (marks_[i].ends == nullptr) continue;
      steps.*marks_[i].ends += 1e6 * link_->seconds_between(marks_[i - 1].marker, marks_[i].marker);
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
    if (used_ == marks_.size()) marks_.push_back({link_->make_marker(true)});
    marks_[used_].ends = ends;
    link_->mark(marks_[used_++].marker, stream);
  }

  Link* link_;
  std::vector<Mark> marks_;
  std::size_t used_ = 0;
  bool marked_ = false;
};

Courier::Courier(Rig& rig, Cargo cargo, Choose choose)
    : rig_(&rig),
      device_(&rig.device()),
      link_(device_->link()),
      cargo_(std::move(cargo)),
      choose_(std::move(choose)),
      count_(elements(rig.layers().front().m, rig.layers().front().k)),
      type_(rig.layers().front().x.type),
      pageable_logits_(elements(rig.layers().back().m, rig.layers().back().n)),
      pinned_logits_(link_->allocate_pinned(pageable_logits_.size() * sizeof(float))) {
  const Candidate candidate = choose_(rig);
  config_ = candidate.label;
  units_ = candidate.units;
  whole_ = candidate.prepare();
}

std::vector<Inference> Courier::ways(Transfer transfer) {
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
  const std::int64_t batch = rig_->layers().front().m;
  std::vector<Inference> ways;
  for (const std::int64_t rows : kChunkRows) {
    if (rows < batch || ways.empty()) ways.push_back(in_chunks(std::min(rows, batch)));
  }
  return ways;
}

void Courier::poison(const Inference& inference) {
  constexpr std::byte kPoison{0xFF};
  rig_->poison();
  device_->fill(rig_->input(0), kPoison, count_ * size_of(type_));
  if (float_staging_) device_->fill(float_staging_.get(), kPoison, count_ * sizeof(float));
  if (pixel_staging_) device_->fill(pixel_staging_.get(), kPoison, count_);
  device_->synchronize();
  std::ranges::fill(inference.logits, std::numeric_limits<float>::quiet_NaN());
}

Inference Courier::from_floats(const void* images, std::span<float> logits) {
  void* x = rig_->input(0);
  void* arrival = type_ == Type::f32 ? x : float_staging();
  const auto enqueue = [=, this](Stopwatch& watch) {
    Stream stream = device_->stream();
    watch.start(stream);
    watch.step(kUpload, stream,
               [&] { link_->copy(arrival, images, count_ * sizeof(float), stream); });
    if (arrival != x) {
      watch.step(kCast, stream, [&] {
        link_->cast(x, type_, static_cast<const float*>(arrival), count_, stream);
      });
    }
    watch.step(kKernels, stream, [&] { whole_(0, stream); });
    watch.step(kDownload, stream,
               [&] { link_->copy(logits.data(), device_logits(), logits.size_bytes(), stream); });
  };
  return direct(enqueue, logits);
}

Courier::Enqueue Courier::through_copies() {
  return [this, pixels = pinned_pixels(), logits = pinned_logits()](Stopwatch& watch) {
    Stream stream = device_->stream();
    auto* arrival = reinterpret_cast<std::uint8_t*>(pixel_staging_.get());
    watch.start(stream);
    watch.step(kUpload, stream, [&] { link_->copy(arrival, pixels, count_, stream); });
    watch.step(kCast, stream, [&] {
      link_->normalize(rig_->input(0), type_, arrival, count_, cargo_.normalization, stream);
    });
    watch.step(kKernels, stream, [&] { whole_(0, stream); });
    watch.step(kDownload, stream,
               [&] { link_->copy(logits.data(), device_logits(), logits.size_bytes(), stream); });
  };
}

// Handing work to a copy engine and back costs microseconds each way. Here kernels read and write
// the host's memory themselves, so the cast is part of the upload.
Courier::Enqueue Courier::through_mapped_memory() {
  return [this, pixels = pinned_pixels(), logits = pinned_logits()](Stopwatch& watch) {
    Stream stream = device_->stream();
    watch.start(stream);
    watch.step(kUpload, stream, [&] {
      link_->normalize(rig_->input(0), type_, pixels, count_, cargo_.normalization, stream);
    });
    watch.step(kKernels, stream, [&] { whole_(0, stream); });
    watch.step(kDownload, stream, [&] {
      link_->cast(logits.data(), Type::f32, device_logits(), logits.size(), stream);
    });
  };
}

// All kernels share one stream: each fills the device, and a launch owns its workspace.
Inference Courier::in_chunks(std::int64_t rows) {
  const std::uint8_t* pixels = pinned_pixels();
  const Problem& hidden = rig_->layers().front();
  std::vector<Chunk> chunks;
  std::string config;
  std::vector<Unit> units(units_.size());
  const auto add_chunks = [&](std::int64_t first, std::int64_t each, std::int64_t count) {
    const auto slices = std::make_shared<const Rig>(rig_->slices(first, each, count));
    const Candidate candidate = choose_(*slices);
    const Call call = candidate.prepare();
    if (first == 0) config = candidate.label;
    // If the last chunk sums in FP32 and the others in FP16, the looser bound must hold.
    std::ranges::transform(units, candidate.units, units.begin(), std::ranges::max);
    for (int index = 0; index < count; ++index) {
      chunks.push_back({slices, call, index, elements(first + (index * each), hidden.k),
                        elements(each, hidden.k), link_->make_marker(false)});
    }
  };
  add_chunks(0, rows, hidden.m / rows);
  if (const std::int64_t rest = hidden.m % rows; rest > 0) add_chunks(hidden.m - rest, rest, 1);

  const auto enqueue = [this, pixels, chunks, logits = pinned_logits()](Stopwatch& watch) {
    Stream upload = link_->upload_stream();
    Stream stream = device_->stream();
    for (const Chunk& chunk : chunks) {
      auto* arrival = reinterpret_cast<std::uint8_t*>(pixel_staging_.get()) + chunk.first;
      watch.start(upload);
      watch.step(kUpload, upload,
                 [&] { link_->copy(arrival, pixels + chunk.first, chunk.count, upload); });
      link_->mark(chunk.uploaded, upload);
      link_->wait(stream, chunk.uploaded);
      watch.start(stream);
      watch.step(kCast, stream, [&] {
        link_->normalize(chunk.slices->input(static_cast<std::size_t>(chunk.index)), type_, arrival,
                         chunk.count, cargo_.normalization, stream);
      });
      watch.step(kKernels, stream, [&] { chunk.call(chunk.index, stream); });
    }
    watch.step(kDownload, stream,
               [&] { link_->copy(logits.data(), device_logits(), logits.size_bytes(), stream); });
  };
  Inference inference = direct(enqueue, pinned_logits());
  inference.label = chunks.size() == 1 ? "1 chunk" : fmt::format("{} x {}", chunks.size(), rows);
  inference.config = config;
  inference.units = units;
  inference.marks_apart = true;
  return inference;
}

Inference Courier::direct(Enqueue enqueue, std::span<float> logits) {
  const auto watch = std::make_shared<Stopwatch>(*link_);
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

Inference Courier::captured(std::string label, const Enqueue& enqueue) {
  const auto watch = std::make_shared<Stopwatch>(*link_);
  const auto capture = [&](bool marked) {
    return link_->capture([watch, enqueue, marked] {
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

const std::uint8_t* Courier::pinned_pixels() {
  if (!cargo_.pixels) throw Unsupported("this fill has no images to upload as bytes");
  if (!pinned_pixels_) {
    require_host_memory(count_);
    pixel_staging_ = device_->allocate(count_);
    pinned_pixels_ = link_->allocate_pinned(count_);
    cargo_.pixels({reinterpret_cast<std::uint8_t*>(pinned_pixels_.get()), count_});
  }
  return reinterpret_cast<const std::uint8_t*>(pinned_pixels_.get());
}

const void* Courier::pinned_floats() {
  if (!pinned_floats_) {
    require_host_memory(count_ * sizeof(float));
    pinned_floats_ = link_->allocate_pinned(count_ * sizeof(float));
    device_->download(pinned_floats_.get(), cargo_.values->data.get(), count_ * sizeof(float));
  }
  return pinned_floats_.get();
}

const void* Courier::pageable_floats() {
  if (pageable_floats_.empty()) {
    require_host_memory(count_ * sizeof(float));
    pageable_floats_ = download_floats(*device_, cargo_.values->data, count_);
  }
  return pageable_floats_.data();
}

void* Courier::float_staging() {
  if (!float_staging_) float_staging_ = device_->allocate(count_ * sizeof(float));
  return float_staging_.get();
}

std::span<float> Courier::pinned_logits() const {
  return {reinterpret_cast<float*>(pinned_logits_.get()), pageable_logits_.size()};
}

const float* Courier::device_logits() const {
  return static_cast<const float*>(rig_->sets(1).front().y);
}

}  // namespace gemmscope
