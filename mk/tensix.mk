# `make mutate` removes each fence, stall and wait from the firmware in turn, and expects the fake to notice.
# SITES=REGEX picks some of them by FILE:LINE.

.PHONY: mutate
mutate: $(BUILD)/tests/mutation
	@scripts/mutate.sh $< $(BUILD)/mutants $(CROSS)objcopy \
	  $(CROSS)g++ $(FIRMWARE_FLAGS) -T firmware/rt/image.ld $(FIRMWARE_SOURCES)

DEVICE_SUITES += mutation
test-data: test-tensix
