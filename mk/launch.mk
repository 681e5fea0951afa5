# The suites that run the firmware.
#
#   make soak                                   the recovery suite at full size: 200 seeds, 1,000 dead owners
#                                               and 100,000 launches
#   make check-model MODEL=PATH [TTSIM=PATH]    convert a real checkpoint, and multiply by every matrix

DEVICE_SUITES += matmul recovery release

.PHONY: soak test-data
test-data: test-matmul

soak:
	+FTTT_TEST_SOAK=1 $(MAKE) --no-print-directory test-recovery

# With TTSIM=PATH, the fake's own speed is set beside the vendor's simulator's.
.PHONY: bench bench-matmul
bench: bench-matmul
bench-matmul: $(BUILD)/bin/ft-bench
	$< simulators $(if $(TTSIM),--ttsim $(abspath $(TTSIM)))
	$< matmul --device fake:board=p150a
	$< matmul --device fake:board=p100a
	$< token --device fake
	$< prefill --device fake

.PHONY: check-model
check-model: $(COMMANDS)
	$(if $(MODEL),,$(error give a Hugging Face folder or a GGUF file: make check-model MODEL=PATH))
	$(PYTHON) scripts/check_model.py --commands $(BUILD)/bin $(if $(TTSIM),--ttsim $(abspath $(TTSIM))) '$(MODEL)'

# The examples of the README and of docs/api.md are built from their text, so they cannot drift apart.
$(BUILD)/examples/multiply.cpp: README.md
$(BUILD)/examples/multiply.c: docs/api.md
$(BUILD)/examples/multiply.cpp $(BUILD)/examples/multiply.c:
	@mkdir -p $(@D)
	$(call say,GEN)sed -n '/^\/[*\/] $(@F):/,/^```/{/^```/!p}' $^ >$@

$(BUILD)/examples/multiply-cpp.o: $(BUILD)/examples/multiply.cpp $(wildcard runtime/include/fttt/*)
	$(call say,CXX)$(CXX) -Iruntime/include $(CXXFLAGS) -O0 $(WARNINGS) -c $< -o $@
$(BUILD)/examples/multiply-c.o: $(BUILD)/examples/multiply.c $(wildcard runtime/include/fttt/*)
	$(call say,CC)$(CC) -Iruntime/include -std=c11 -fPIC $(WARNINGS) -c $< -o $@
$(BUILD)/examples/multiply-c $(BUILD)/examples/multiply-cpp: %: %.o $(INTERNAL)
	$(call say,LINK)$(CXX) $(LDFLAGS) $^ $(LDLIBS) -o $@
test-matmul: $(BUILD)/examples/multiply-c $(BUILD)/examples/multiply-cpp
