// Run with OPDOCK_CPU_TARGET=mmx.
#include <doctest/doctest.h>

#include <opdock/runtime.hpp>

TEST_CASE("an unknown target is refused with the known ones") {
  std::string message;
  try {
    opdock::Device("cpu").name();
  } catch (const opdock::Error& error) {
    message = error.what();
  }
  CAPTURE(message);
  CHECK(message.find("OPDOCK_CPU_TARGET is 'mmx'") != std::string::npos);
  CHECK(message.find("baseline") != std::string::npos);
}
