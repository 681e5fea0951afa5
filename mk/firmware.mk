# The one RISC-V image, which runtime/device/image.cpp embeds. It is L1 from address 0, with zeros between its
# two segments.

CROSS ?= riscv64-unknown-elf-
FIRMWARE_SOURCES := $(call sources_under,firmware kernels)
FIRMWARE_HEADERS := $(shell find firmware kernels -name '*.hpp')
# GCC 12 repeats a volatile store when it moves other stores out of a loop, which would send a request twice.
FIRMWARE_FLAGS := -I. -std=c++20 -O2 -flto -flto-partition=one -march=rv32im_zicsr -mabi=ilp32 -ffreestanding \
                  -nostdlib -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections \
                  -fno-tree-loop-distribute-patterns -fno-move-loop-stores --param=min-pagesize=0 -Wstack-usage=1536 $(WARNINGS)
FIRMWARE_IMAGE := $(BUILD)/firmware/image.bin

$(BUILD)/firmware/image.elf: $(FIRMWARE_SOURCES) $(FIRMWARE_HEADERS) firmware/rt/image.ld
	@mkdir -p $(@D)
	$(call say,RV32)$(CROSS)g++ $(FIRMWARE_FLAGS) -T firmware/rt/image.ld $(FIRMWARE_SOURCES) -o $@

$(BUILD)/firmware/%.bin: $(BUILD)/firmware/%.elf
	@$(CROSS)objcopy -O binary $< $@

# The image becomes a list of numbers, so that dependency files and compiler caches both see it change.
$(BUILD)/firmware/image.inc: $(FIRMWARE_IMAGE)
	@od -An -v -tu4 $< | sed 's/[0-9][0-9]*/&U,/g' >$@

IMAGE_OBJECT := $(call objects_of,runtime/device/image.cpp)
$(IMAGE_OBJECT): $(BUILD)/firmware/image.inc
$(IMAGE_OBJECT): private override CPPFLAGS += -I$(BUILD)/firmware
