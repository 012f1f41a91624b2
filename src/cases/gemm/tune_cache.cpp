#include "cases/gemm/tune_cache.hpp"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "os/os.hpp"

namespace gemmscope {

TuneCache::TuneCache(std::filesystem::path path, std::string build, std::string device, Warn warn)
    : path_(std::move(path)),
      build_(std::move(build)),
      device_(std::move(device)),
      warn_(std::move(warn)) {
  read(warn_);
}

void TuneCache::read(const Warn& warn) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path_, error)) return;
  try {
    const auto file = nlohmann::json::parse(std::ifstream(path_));
    if (file.at("build").get<std::string>() == build_) {
      for (auto& [device, labels] : file.at("winners").get<decltype(winners_)>()) {
        winners_[device].merge(labels);
      }
    } else {
      warn(fmt::format("ignoring the tuning cache {}: it is from another build", path_.string()));
    }
  } catch (const nlohmann::json::exception&) {
    writable_ = std::filesystem::is_empty(path_, error);
    warn(fmt::format("ignoring the tuning cache {}: it is damaged, so remove it", path_.string()));
  }
}

std::optional<std::string> TuneCache::find(const std::string& key) const {
  const auto device = winners_.find(device_);
  if (device == winners_.end() || !device->second.contains(key)) return std::nullopt;
  return device->second.at(key);
}

void TuneCache::store(const std::string& key, const std::string& label) {
  winners_[device_][key] = label;
  if (writable_) read(ignore_warning);  // Another run may have added to it.
  if (!writable_) return;
  try {
    std::error_code error;  // If this fails, so does the write, which says why.
    std::filesystem::create_directories(path_.parent_path(), error);
    os::replace_file(path_,
                     nlohmann::json{{"build", build_}, {"winners", winners_}}.dump(2) + '\n');
  } catch (const InputError& failure) {
    writable_ = false;
    warn_(fmt::format("tuning results are not being kept: {}", failure.what()));
  }
}

}  // namespace gemmscope
