# Checks that are too long for CI, or that need files which the project does not have.

.PHONY: soak mutate check-vector check-model test-convert-peer test-qemu

# The recovery, decoder and cards suites at full size: 200 seeds, 1,000 dead owners, 100,000 launches, a token cut short
# at 300 points, and each tiny model's whole text.
soak:
	+FTTT_TEST_SOAK=1 $(MAKE) --no-print-directory test-recovery test-decoder test-cards

# Removes each fence, stall and wait from the firmware in turn, and expects the fake to notice. SITES=REGEX
# picks some of them by FILE:LINE.
mutate: $(BUILD)/tests/device-mutation
	@scripts/mutate.sh $< $(BUILD)/mutants $(CROSS)objcopy \
	  $(CROSS)g++ $(FIRMWARE_FLAGS) -T firmware/rt/image.ld $(FIRMWARE_SOURCES)

# make check-vector TTSIM=PATH compares a million words of each vector instruction's results on the fake with
# those on the vendor's simulator, and the fake's SIMD arithmetic with its portable one.
check-vector: $(BUILD)/tests/device-vector $(BUILD)/tests/host-tensix
	$(if $(TTSIM),,$(error give the simulator's path: make check-vector TTSIM=PATH/libttsim.so))
	FTTT_TEST_SOAK=1 FTTT_TEST_DEVICE='ttsim:$(abspath $(TTSIM))' $(RUN_TEST) $<
	FTTT_TEST_SOAK=1 $(RUN_TEST) $(BUILD)/tests/host-tensix -tc='the SIMD and the portable vector*'

# make check-model MODEL=PATH [TTSIM=PATH] converts a real checkpoint, and multiplies by every matrix.
check-model: $(COMMANDS)
	$(if $(MODEL),,$(error give a Hugging Face folder or a GGUF file: make check-model MODEL=PATH))
	$(PYTHON) scripts/check_model.py --commands $(BUILD)/bin $(if $(TTSIM),--ttsim $(abspath $(TTSIM))) '$(MODEL)'

# Compares the converter with llama.cpp's. LLAMA_BIN is the directory of llama-quantize, MODEL a Hugging Face
# folder and MODEL_GGUF its BF16 GGUF. PYTHON needs the gguf package.
test-convert-peer: $(BUILD)/bin/ft-convert
	$(PYTHON) scripts/check_convert.py $< $(LLAMA_BIN) $(MODEL) $(MODEL_GGUF)

# The commands and the conformance suite in a QEMU guest, over the real tt-kmd and over sysfs, with ttsim as
# the card. See docs/card.md.
#
#   make test-qemu KERNEL=VMLINUZ MODULE=tenstorrent.ko TTSIM=libttsim.so BUSYBOX=STATIC_BUSYBOX
BUSYBOX ?= /bin/busybox

$(BUILD)/tests/qemu-card: $(BUILD)/obj/tests/qemu/card.o
	$(link)

test-qemu: $(COMMANDS) $(BUILD)/tests/device-conformance $(BUILD)/tests/qemu-card
	tests/qemu/run.sh '$(BUILD)' '$(KERNEL)' '$(MODULE)' '$(TTSIM)' '$(BUSYBOX)'
