# The converter and the file readers: data suites, fuzzing, the benchmark, and the check against llama.cpp.

.PHONY: test-data test-data-convert
test-data: test-tile test-artifact test-data-convert
test-data-convert: $(BUILD)/tests/convert $(BUILD)/bin/ft-convert
	$(RUN_TEST) $< -tc='reference:*'

DEVICE_SUITES += artifact

# LLAMA_BIN is the directory of llama-quantize. The benchmark also looks on PATH.
.PHONY: bench bench-convert test-convert-peer
bench: bench-convert
bench-convert: $(BUILD)/bin/ft-convert
	$(PYTHON) bench/convert.py $< --scratch $(BUILD) --llama-bin '$(LLAMA_BIN)'

# MODEL is a Hugging Face folder and MODEL_GGUF its BF16 GGUF. PYTHON needs the gguf package.
test-convert-peer: $(BUILD)/bin/ft-convert
	$(PYTHON) scripts/check_convert.py $< $(LLAMA_BIN) $(MODEL) $(MODEL_GGUF)

# `make fuzz` runs each reader under libFuzzer, ASan and UBSan; fuzz-gguf and the like run one.
FUZZ_CXX ?= clang++-14
FUZZ_SECONDS ?= 600
FUZZ_READERS := fttw gguf safetensors npy
FUZZ_FLAGS := -std=c++20 -O1 -g1 -ffp-contract=off -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_UNITS := runtime/base runtime/tile loader/artifact loader/convert loader/npy loader/sniff \
              runtime/capi/status tests/unit/fuzz/targets
FUZZ_OBJECTS := $(FUZZ_UNITS:%=$(BUILD)/obj/fuzz/%.o)

$(BUILD)/obj/fuzz/%.o: $(BUILD)/unity/%.cpp
	@mkdir -p $(@D)
	$(call say,CXX)$(FUZZ_CXX) $(CPPFLAGS) $(FUZZ_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/fuzz/%.o: %.cpp
	@mkdir -p $(@D)
	$(call say,CXX)$(FUZZ_CXX) $(CPPFLAGS) $(FUZZ_FLAGS) -MMD -MP -c $< -o $@

$(FUZZ_READERS:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: tests/fuzz/libfuzzer.cpp $(FUZZ_OBJECTS)
	@mkdir -p $(@D)
	$(call say,LINK)$(FUZZ_CXX) $(CPPFLAGS) $(FUZZ_FLAGS) -DFTTT_FUZZ_TARGET=try_$* $^ -lfmt -o $@

.PHONY: fuzz $(FUZZ_READERS:%=fuzz-%)
fuzz: $(FUZZ_READERS:%=fuzz-%)

$(FUZZ_READERS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%
	tests/fuzz/run.sh $< $* $(FUZZ_SECONDS)
