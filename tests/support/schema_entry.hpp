// What the tests need of an operator's schema entry.
#pragma once

#include <map>
#include <optional>

#include "support/array.hpp"

namespace opdock::test {

struct TensorArgument {
  std::optional<DType> dtype;  ///< Unless it is the operator's type T.
  Range domain;
};

struct SchemaEntry {
  std::vector<DType> dtypes;
  std::vector<TensorArgument> tensors;
  bool has_functor = false;
  std::string tolerance_scale;       ///< Empty if results are exact.
  std::map<DType, double> epsilons;  ///< The tolerance.
};

const SchemaEntry& schema_entry(const std::string& op);

std::vector<std::string> functor_operators();

}  // namespace opdock::test
