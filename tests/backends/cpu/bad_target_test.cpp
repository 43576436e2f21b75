// Run with OPDOCK_CPU_TARGET=mmx.
#include "support/checks.hpp"

TEST_CASE("an unknown target is refused with the known ones") {
  for (const char* part : {"OPDOCK_CPU_TARGET is 'mmx'", "baseline"})
    CHECK_FAILS(opdock::Device("cpu").name(), part, OD_NOT_FOUND);
}
