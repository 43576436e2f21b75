// Skips the run if OPDOCK_CPU_TARGET names a target that this machine lacks, since the plugin would
// then take a lower one and the run would pass for the wrong target.
#include <doctest/doctest.h>

#include <cstdlib>
#include <iostream>

#include "agreement.hpp"

namespace opdock::test {
namespace {

struct TargetCheck : doctest::IReporter {
  explicit TargetCheck(const doctest::ContextOptions& /*options*/) {}

  void test_run_start() override {
    const char* wanted = std::getenv("OPDOCK_CPU_TARGET");
    const std::string description = cpu().info().description;
    if (wanted == nullptr || description.ends_with("(" + std::string(wanted) + ")")) return;
    std::cout << "skipped: " << description << " cannot run " << wanted << '\n';
    std::exit(77);
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
};

REGISTER_LISTENER("target", 1, TargetCheck);

}  // namespace
}  // namespace opdock::test
