// Runs a suite, and reports what it skips.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

// Not a variable, since test cases ask while they are being registered.
std::string chosen_device() {
  const char* spec = std::getenv("FTTT_TEST_DEVICE");
  return spec != nullptr ? spec : "fake";
}

bool fake_is_chosen() { return chosen_device().starts_with("fake"); }

std::atomic<bool> device_was_asked_for = false;
bool a_case_ignored_the_device = false;
std::mutex skipped_checks_mutex;
std::set<std::string> skipped_checks;

class SkipReporter final : public doctest::IReporter {
 public:
  explicit SkipReporter(const doctest::ContextOptions& options) : out_{*options.cout} {}

  void test_case_start(const doctest::TestCaseData& test) override {
    test_ = &test;
    device_was_asked_for = false;
  }

  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {
    for (const std::string& reason : std::exchange(skipped_checks, {}))
      out_ << "skip: part of '" << test_->m_name << "': " << reason << '\n';
    if (fake_is_chosen() || device_was_asked_for || !contains(test_->m_file.c_str(), "tests/device/")) return;
    out_ << "FAIL: '" << test_->m_name << "' did not use the device under test; mark it only_on_fake()\n";
    a_case_ignored_the_device = true;
  }

  // doctest also calls this for the cases that a filter leaves out.
  void test_case_skipped(const doctest::TestCaseData& test) override {
    if (!test.m_skip) return;
    out_ << "skip: '" << test.m_name << "': " << (test.m_description != nullptr ? test.m_description : "")
         << '\n';
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}

 private:
  std::ostream& out_;
  const doctest::TestCaseData* test_ = nullptr;
};

}  // namespace

std::string device_spec() {
  device_was_asked_for = true;
  return chosen_device();
}

SkipIf only_on_fake() { return {!fake_is_chosen(), "it needs the fake"}; }

void skip_check(std::string_view reason) {
  const std::lock_guard lock{skipped_checks_mutex};
  skipped_checks.emplace(reason);
}

}  // namespace fttt::test

int main(int argc, char** argv) {
  doctest::registerReporter<fttt::test::SkipReporter>("skips", 0, false);
  const int status = doctest::Context{argc, argv}.run();
  return fttt::test::a_case_ignored_the_device ? EXIT_FAILURE : status;
}

// liburing maps its rings with raw system calls. ThreadSanitizer does not see that, and takes a ring at an
// address that another thread used earlier for memory that the two share. A ReadAhead belongs to one thread.
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {
  return "race:fttt::stage::ReadAhead::\n";
}
