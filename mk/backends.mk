# Runs the suites that take their device from tests/support on another back end. A suite joins with
# `DEVICE_SUITES += NAME`.
#
#   make test-ttsim TTSIM=PATH    the vendor's simulator
#   make test-card                $FTTT_DEVICE, else card:0; it overwrites what is staged there
#   make test-standin             the kmd back end over a stand-in driver

DEVICE_SUITES += conformance

# This suite counts allocations with its own operator new. TSan's takes its place for the threaded cases.
ifeq ($(SANITIZE),thread)
$(BUILD)/tests/boards: private override LDFLAGS += -z muldefs
endif

# The library does not know the stand-in, so it serves only suites that open their card through tests/support.
STANDIN_SUITES := conformance matmul recovery model release

run_device_suites = FTTT_TEST_DEVICE='$(1)' $(MAKE) --no-print-directory $(addprefix test-,$(or $(2),$(DEVICE_SUITES)))

.PHONY: test-ttsim test-card test-standin
test-ttsim:
	$(if $(TTSIM),,$(error give the simulator's path: make test-ttsim TTSIM=PATH/libttsim.so))
	+$(call run_device_suites,ttsim:$(abspath $(TTSIM)))

test-card:
	+$(call run_device_suites,$(or $(FTTT_DEVICE),card:0))

test-standin:
	+$(call run_device_suites,standin,$(STANDIN_SUITES))

# The commands and the conformance suite in a QEMU guest, over the real tt-kmd and over sysfs, with ttsim as
# the card. See docs/card.md.
#
#   make test-qemu KERNEL=VMLINUZ MODULE=tenstorrent.ko TTSIM=libttsim.so BUSYBOX=STATIC_BUSYBOX
BUSYBOX ?= /bin/busybox

$(BUILD)/tests/qemu-card: $(BUILD)/obj/tests/qemu/card.o
	@mkdir -p $(@D)
	$(call say,LINK)$(CXX) $(LDFLAGS) $^ $(LDLIBS) -o $@
$(BUILD)/obj/tests/qemu/card.o: private override CXXFLAGS += -O2

.PHONY: test-qemu
test-qemu: $(COMMANDS) $(BUILD)/tests/conformance $(BUILD)/tests/qemu-card
	tests/qemu/run.sh '$(BUILD)' '$(KERNEL)' '$(MODULE)' '$(TTSIM)' '$(BUSYBOX)'
