# The fake chip's guest programs, and its calibration benchmark.

CROSS ?= riscv64-unknown-elf-

$(BUILD)/guest/traffic.inc: runtime/cli/bench/guest/traffic.s
	@mkdir -p $(@D)
	$(call say,RV32)$(CROSS)gcc -march=rv32im -mabi=ilp32 -nostdlib -Wl,-Ttext=0,-e,0 $< -o $(@:.inc=.elf)
	@$(CROSS)objcopy -O binary $(@:.inc=.elf) $(@:.inc=.bin)
	@od -An -v -tu4 $(@:.inc=.bin) | sed 's/[0-9][0-9]*/&U,/g' >$@

TRAFFIC_USERS := $(call objects_of,runtime/cli/bench/traffic.cpp) tidy/runtime/cli/bench tidy/runtime/cli/bench/traffic.cpp
$(TRAFFIC_USERS): $(BUILD)/guest/traffic.inc
$(TRAFFIC_USERS): private override CPPFLAGS += -I$(BUILD)/guest

# The fake's tests assemble their guest programs as they run.
test-fake: export FTTT_TEST_CROSS = $(CROSS)

.PHONY: bench bench-fake
bench: bench-fake
bench-fake: $(BUILD)/bin/ft-bench
	$< dram

# The fake's tests also run ft-bench.
test-fake: $(BUILD)/bin/ft-bench

# They compile the manual's example as it stands.
$(BUILD)/examples/fake_example.inc: docs/fake.md
	@mkdir -p $(@D)
	@sed -n '/^```cpp$$/,/^```$$/{/^```/!p}' $< >$@

FAKE_EXAMPLE_USERS := $(call objects_of,tests/unit/fake/testing_test.cpp) tidy/tests/unit/fake
$(FAKE_EXAMPLE_USERS): $(BUILD)/examples/fake_example.inc
$(FAKE_EXAMPLE_USERS): private override CPPFLAGS += -I$(BUILD)/examples
