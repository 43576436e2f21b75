#include "known_values.hpp"

#include <set>

namespace opdock::test {

TEST_CASE("the reference gives the known values, and every operator has some") {
  set_fallback(Fallback::error);
  std::set<std::string> tested;
  for (const auto table : {known_elementwise, known_structured}) {
    for (const Known& known : table()) {
      const Numbers result(call(known.op, known.args, Device("reference")));
      CHECK_MESSAGE(result.is_within(known.relative, known.expected), known.op, " gave ", result,
                    "not ", known.expected);
      CHECK(explain(known.op, known.args, Device("reference"))[0].route < OD_ROUTE_DECOMPOSITION);
      tested.insert(known.op);
    }
  }
  for (const Operator& op : operators()) CHECK_MESSAGE(tested.contains(op.name()), op.name());
}

}  // namespace opdock::test
