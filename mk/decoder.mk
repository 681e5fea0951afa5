# The decoder against transformers. PYTHON needs the packages torch and transformers.
#
#   make check-reference                          the tests' reference decoder, on each of their tiny models
#   make check-smollm2 MODEL=FOLDER [MODEL_GGUF=FILE] [TTSIM=PATH]   SmolLM2-135M-Instruct on the fake

DECODER_TOOL := $(BUILD)/tests/decoder-tool
$(DECODER_TOOL): $(BUILD)/obj/tests/decoder/main.o $(BUILD)/unity/tests/support/decoder.o $(INTERNAL)
	$(link)

ifndef SANITIZE
$(BUILD)/unity/tests/support/decoder.o: private override CXXFLAGS += -O1
endif

.PHONY: check-reference check-smollm2
check-reference: $(DECODER_TOOL)
	$(PYTHON) scripts/check_decoder.py --tool $< reference

check-smollm2: $(DECODER_TOOL) $(BUILD)/bin/ft-convert $(BUILD)/bin/ft-generate
	$(if $(MODEL),,$(error give the folder of HuggingFaceTB/SmolLM2-135M-Instruct: make check-smollm2 MODEL=FOLDER))
	$(PYTHON) scripts/check_decoder.py --tool $< smollm2 --commands $(BUILD)/bin '$(MODEL)' \
	  $(if $(MODEL_GGUF),--gguf '$(MODEL_GGUF)') $(if $(TTSIM),--ttsim $(abspath $(TTSIM)))
