#include "io/json_fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"

namespace gemmscope::fields {
namespace {

const Json* field(const Json& object, const char* key, bool (Json::*is_right)() const noexcept,
                  std::string_view type) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (!(*found.*is_right)()) throw InputError(fmt::format("\"{}\" is not {}", key, type));
  return &*found;
}

}  // namespace

std::string text_of(const Json& object, const char* key) {
  const Json* value = field(object, key, &Json::is_string, "text");
  return value == nullptr ? "" : value->get<std::string>();
}

bool flag_of(const Json& object, const char* key) {
  const Json* value = field(object, key, &Json::is_boolean, "true or false");
  return value != nullptr && value->get<bool>();
}

std::optional<double> signed_amount_of(const Json& object, const char* key) {
  const Json* value = field(object, key, &Json::is_number, "a number");
  return value == nullptr ? std::nullopt : std::optional(value->get<double>());
}

std::optional<double> amount_of(const Json& object, const char* key) {
  const std::optional<double> value = signed_amount_of(object, key);
  if (value && *value < 0) throw InputError(fmt::format("\"{}\" is negative", key));
  return value;
}

std::int64_t to_count(double amount) { return static_cast<std::int64_t>(std::min(amount, 1e18)); }

std::int64_t count_of(const Json& object, const char* key) {
  return to_count(amount_of(object, key).value_or(0));
}

const Json& list_of(const Json& object, const char* key) {
  static const Json kEmpty = Json::array();
  const Json* value = field(object, key, &Json::is_array, "a list");
  return value == nullptr ? kEmpty : *value;
}

const Json& object_of(const Json& object, const char* key) {
  static const Json kEmpty = Json::object();
  const Json* value = field(object, key, &Json::is_object, "an object");
  return value == nullptr ? kEmpty : *value;
}

void visit_entry(const Json& entry, std::string_view key, std::size_t place,
                 const std::function<void(const Json&)>& visit) {
  try {
    if (!entry.is_object()) throw InputError("it is not an object");
    visit(entry);
  } catch (const InputError& error) {
    throw InputError(fmt::format("entry {} of \"{}\": {}", place, key, error.what()));
  }
}

void for_each_entry(const Json& object, const char* key,
                    const std::function<void(const Json&)>& visit) {
  std::size_t place = 0;
  for (const Json& entry : list_of(object, key)) visit_entry(entry, key, ++place, visit);
}

}  // namespace gemmscope::fields
