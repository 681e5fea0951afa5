# The suites that run the firmware.
#
#   make soak    the recovery suite at full size: 200 seeds, 1,000 dead owners and 100,000 launches

DEVICE_SUITES += matmul recovery
THREAD_SUITES += recovery

.PHONY: soak test-data
test-data: test-matmul

soak:
	+FTTT_TEST_SOAK=1 $(MAKE) --no-print-directory test-recovery

# With TTSIM=PATH, the fake's own speed is set beside the vendor's simulator's.
.PHONY: bench bench-matmul
bench: bench-matmul
bench-matmul: $(BUILD)/bin/ft-bench
	$< simulators $(if $(TTSIM),--ttsim $(abspath $(TTSIM)))
	$< matmul --device fake:board=p150a
	$< matmul --device fake:board=p100a
	$< token --device fake
	$< prefill --device fake
