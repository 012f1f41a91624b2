#pragma once

// The fields of a result file's objects. An absent or null one is empty. One of another type is
// damage, not a value to pass over, and throws InputError.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gemmscope::fields {

using Json = nlohmann::json;

std::string text_of(const Json& object, const char* key);
bool flag_of(const Json& object, const char* key);
std::optional<double> signed_amount_of(const Json& object, const char* key);
/// The same, which must not be negative.
std::optional<double> amount_of(const Json& object, const char* key);
/// An amount as a whole number, cut off where it would no longer fit.
std::int64_t to_count(double amount);
/// 0 if it is absent.
std::int64_t count_of(const Json& object, const char* key);
const Json& list_of(const Json& object, const char* key);
const Json& object_of(const Json& object, const char* key);

/// Visits an object in the list `key`, and adds its place, from 1, to any InputError about it.
void visit_entry(const Json& entry, std::string_view key, std::size_t place,
                 const std::function<void(const Json&)>& visit);
void for_each_entry(const Json& object, const char* key,
                    const std::function<void(const Json&)>& visit);

}  // namespace gemmscope::fields
