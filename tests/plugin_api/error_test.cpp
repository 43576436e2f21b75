#include <doctest/doctest.h>

#include <opdock/cpp/handle.hpp>

namespace {

template <class Thrown>
std::string status_for(Thrown thrown) {
  const opdock::detail::Owned<od_status, od_status_free> status(
      opdock::catch_as_status(od_status_create, [&] { throw Thrown(thrown); }));
  return std::to_string(od_status_code(status.get())) + " " + od_status_message(status.get());
}

}  // namespace

TEST_CASE("whatever is thrown becomes a status") {
  CHECK(opdock::catch_as_status(od_status_create, [] {}) == nullptr);
  CHECK(status_for(opdock::Error(OD_DECLINED, "not today")) == "4 not today");
  CHECK(status_for(std::bad_alloc()) == "5 out of host memory");
  CHECK(status_for(std::logic_error("oops")) == "9 oops");
  CHECK(status_for(7) == "9 an exception of unknown type");
}
