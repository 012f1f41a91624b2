#pragma once

// The fields of a result file's objects. An absent or null one is empty. One of another type is
// damage, not a value to pass over, and throws InputError.

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

namespace gemmscope::fields {

using Json = nlohmann::json;

std::string text_of(const Json& object, const char* key);
bool flag_of(const Json& object, const char* key);
/// A number that is not negative.
std::optional<double> amount_of(const Json& object, const char* key);
const Json& list_of(const Json& object, const char* key);
const Json& object_of(const Json& object, const char* key);

/// Visits a list of objects, and adds an entry's place to any InputError about it.
void for_each_entry(const Json& object, const char* key,
                    const std::function<void(const Json&)>& visit);

}  // namespace gemmscope::fields
