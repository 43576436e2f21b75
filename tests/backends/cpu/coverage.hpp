// Ties the tests to the backend's manifest, so that a kernel cannot go without cases.
#pragma once

#include <functional>
#include <opdock/dtype.hpp>
#include <string>
#include <vector>

namespace opdock::test {

/// Runs the cases of some operators, named as in the manifest, for each of their dtypes.
class Cases {
 public:
  using Body = std::function<void(const std::string& op, DType dtype)>;

  /// Make it at namespace scope.
  Cases(std::initializer_list<const char*> selectors);

  void for_each(const Body& body) const;

 private:
  std::vector<std::string> selectors_;
};

/// Whether the manifest promises a kernel, or one for f32 that a half can be widened to.
bool has_kernel(const std::string& op, DType dtype);

}  // namespace opdock::test
