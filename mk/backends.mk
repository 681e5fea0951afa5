# Runs the suites that take their device from tests/support on another back end. A suite joins with
# `DEVICE_SUITES += NAME`.
#
#   make test-ttsim TTSIM=PATH    the vendor's simulator
#   make test-card                $FTTT_DEVICE, else card:0; it overwrites what is staged there
#   make test-standin             the kmd back end over a stand-in driver

DEVICE_SUITES += conformance

run_device_suites = FTTT_TEST_DEVICE='$(1)' $(MAKE) --no-print-directory $(DEVICE_SUITES:%=test-%)

.PHONY: test-ttsim test-card test-standin
test-ttsim:
	$(if $(TTSIM),,$(error give the simulator's path: make test-ttsim TTSIM=PATH/libttsim.so))
	+$(call run_device_suites,ttsim:$(abspath $(TTSIM)))

test-card:
	+$(call run_device_suites,$(or $(FTTT_DEVICE),card:0))

test-standin:
	+$(call run_device_suites,standin)
