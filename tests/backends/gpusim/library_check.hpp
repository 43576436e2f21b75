// Holds a call on the simulator to the reference's result, and tells whether a library took it.
#pragma once

#include "support/checks.hpp"
#include "support/difference.hpp"

namespace opdock::test {

/// The reasons of the kernels that declined. The library's comes first in the table.
inline std::string checked_on(const char* device, const std::string& op,
                              const std::vector<Argument>& args) {
  const std::vector<Value> values = values_on(Device(device), args);
  const Tensor expected = call(op, values_on(reference(), args), reference());
  CHECK(first_difference(op, args, expected, Operator(op)(values)[0]) == "");
  return Operator(op).explain(values)[0].reasons;
}

}  // namespace opdock::test
