// Compares a result with the reference's, as closely as the schema demands.
#pragma once

#include <variant>

#include "support/array.hpp"

namespace opdock::test {

using Argument = std::variant<Array, Value>;

Device reference();
std::vector<Value> values_on(Device device, const std::vector<Argument>& args);
bool same_bytes(const std::vector<std::byte>& a, const std::vector<std::byte>& b);

/// Empty if the results agree.
std::string first_difference(const std::string& op, const std::vector<Argument>& args,
                             const Tensor& expected, const Tensor& actual);

}  // namespace opdock::test
