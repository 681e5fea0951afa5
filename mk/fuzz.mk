# `make fuzz` runs each reader under libFuzzer, ASan and UBSan; fuzz-gguf and the like run one.

FUZZ_CXX ?= clang++-14
FUZZ_SECONDS ?= 600
FUZZ_READERS := fttw gguf safetensors npy
FUZZ_FLAGS := -std=c++20 -O1 -g1 -ffp-contract=off -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_UNITS := runtime/base runtime/tile loader/artifact loader/convert loader/npy loader/sniff \
              runtime/capi/status runtime/device/store/hash tests/host/fuzz/targets
FUZZ_OBJECTS := $(FUZZ_UNITS:%=$(BUILD)/obj/fuzz/%.o)

$(BUILD)/obj/fuzz/%.o: $(BUILD)/unity/%.cpp
	@mkdir -p $(@D)
	$(call say,CXX)$(FUZZ_CXX) $(CPPFLAGS) $(FUZZ_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/fuzz/%.o: %.cpp
	@mkdir -p $(@D)
	$(call say,CXX)$(FUZZ_CXX) $(CPPFLAGS) $(FUZZ_FLAGS) -MMD -MP -c $< -o $@

$(FUZZ_READERS:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: tests/fuzz/libfuzzer.cpp $(FUZZ_OBJECTS)
	@mkdir -p $(@D)
	$(call say,LINK)$(FUZZ_CXX) $(CPPFLAGS) $(FUZZ_FLAGS) -DFTTT_FUZZ_TARGET=try_$* $^ -lfmt -lxxhash -o $@

.PHONY: fuzz $(FUZZ_READERS:%=fuzz-%)
fuzz: $(FUZZ_READERS:%=fuzz-%)

$(FUZZ_READERS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%
	tests/fuzz/run.sh $< $* $(FUZZ_SECONDS)
