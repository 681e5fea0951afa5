# The suites that run the firmware.
#
#   make soak    the recovery suite at full size: 200 seeds, 1,000 dead owners and 100,000 launches

DEVICE_SUITES += matmul recovery
THREAD_SUITES += recovery

.PHONY: soak test-data
test-data: test-matmul

soak:
	+FTTT_TEST_SOAK=1 $(MAKE) --no-print-directory test-recovery
