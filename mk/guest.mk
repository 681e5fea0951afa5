# The program that ft-bench runs on the chip to make traffic.

$(BUILD)/guest/traffic.inc: runtime/cli/bench/guest/traffic.s
	@mkdir -p $(@D)
	$(call say,RV32)$(CROSS)gcc -march=rv32im -mabi=ilp32 -nostdlib -Wl,-Ttext=0,-e,0 $< -o $(@:.inc=.elf)
	@$(CROSS)objcopy -O binary $(@:.inc=.elf) $(@:.inc=.bin)
	@od -An -v -tu4 $(@:.inc=.bin) | sed 's/[0-9][0-9]*/&U,/g' >$@

TRAFFIC_USERS := $(BUILD)/unity/runtime/cli/bench.o tidy/runtime/cli/bench tidy/runtime/cli/bench/traffic.cpp
$(TRAFFIC_USERS): $(BUILD)/guest/traffic.inc
$(TRAFFIC_USERS): private override CPPFLAGS += -I$(BUILD)/guest
