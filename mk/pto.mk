# The PTO model's conformance vectors.

.PHONY: test-data
test-data: test-pto
