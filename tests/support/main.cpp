#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1", 0);  // Property tests repeat exactly unless the caller picks a seed.
  return doctest::Context{argc, argv}.run();
}
