#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

int main(int argc, char** argv) { return doctest::Context{argc, argv}.run(); }

// liburing maps its rings with raw system calls. ThreadSanitizer does not see that, and takes a ring at an
// address that another thread used earlier for memory that the two share. A ReadAhead belongs to one thread.
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {
  return "race:fttt::stage::ReadAhead::\n";
}
