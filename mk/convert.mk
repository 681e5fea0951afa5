# The converter's data suites, benchmark and checks against llama.cpp.

.PHONY: test-data
test-data: test-tile test-artifact
