# Staging's suites on other data and back ends, and its benchmark.
#
#   make bench-stage [BENCH_DIRECTORY=DIR]   needs about 5 GiB there, on a disk

BENCH_DIRECTORY ?= $(BUILD)

test-data: test-stage test-model
DEVICE_SUITES += model

$(BUILD)/bench/stage: $(BUILD)/obj/bench/stage.o $(INTERNAL)
	@mkdir -p $(@D)
	$(call say,LINK)$(CXX) $(LDFLAGS) $^ $(LDLIBS) -o $@

.PHONY: bench bench-stage
bench: bench-stage
bench-stage: $(BUILD)/bench/stage $(BUILD)/bin/ft-load
	$^ $(BENCH_DIRECTORY)
