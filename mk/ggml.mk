# The llama.cpp plug-in (docs/llama-cpp.md). LLAMA_CPP is the source of the llama.cpp, or just the ggml, that
# will load it. Nothing else in the project needs it.
#
#   make ggml LLAMA_CPP=DIR
#   make install-ggml LLAMA_CPP=DIR
#   make check-ggml LLAMA_CPP=DIR LLAMA_BIN=DIR [GGUF='A.gguf B.gguf'] [TTSIM=PATH] [ARGS=...]

GGML_ROOT := $(if $(wildcard $(LLAMA_CPP)/ggml/CMakeLists.txt),$(LLAMA_CPP)/ggml,$(LLAMA_CPP))
GGML_PLUGIN := $(BUILD)/lib/libggml-fttt.so
GGML_CORE_OBJECTS := $(call objects_of,$(wildcard integrations/ggml/core/*.cpp))
GGML_ADAPTER := $(BUILD)/unity/integrations/ggml.o
GGML_SCENARIOS := $(BUILD)/tests/ggml-scenarios
GGML_STAMP := $(BUILD)/obj/ggml-source

ggml_version_part = $(shell sed -n 's/^set(GGML_VERSION_$(1) \([0-9]*\)).*/\1/p' '$(GGML_ROOT)/CMakeLists.txt')
GGML_VERSION = $(call ggml_version_part,MAJOR).$(call ggml_version_part,MINOR).$(call ggml_version_part,PATCH)

# It changes with the source tree's headers, so that a plug-in for one ggml is never kept for another.
$(GGML_STAMP): FORCE
	$(if $(wildcard $(GGML_ROOT)/src/ggml-backend-impl.h),,$(error \
	  LLAMA_CPP='$(LLAMA_CPP)' has no ggml/src/ggml-backend-impl.h: give the source of the llama.cpp that you run))
	@mkdir -p $(@D)
	@(cd '$(GGML_ROOT)' && cksum CMakeLists.txt include/*.h src/ggml-backend-impl.h src/ggml-impl.h) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(GGML_ADAPTER): $(GGML_STAMP)
$(GGML_ADAPTER): private override CPPFLAGS += -DFTTT_GGML_VERSION='"$(GGML_VERSION)"' \
  -isystem '$(GGML_ROOT)/include' -isystem '$(GGML_ROOT)/src'

# ggml's symbols stay undefined: they must be those of the program that loads it.
$(GGML_PLUGIN): $(GGML_ADAPTER) $(GGML_CORE_OBJECTS) $(BUILD)/lib/libfttt.so
	$(call say,LINK)$(CXX) -shared $(filter %.o,$^) $(LDFLAGS) -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN' -lfttt -lfmt -lxxhash -o $@

$(BUILD)/tests/device-ggml $(BUILD)/tests/host-ggml: $(GGML_CORE_OBJECTS)

.PHONY: ggml install-ggml check-ggml
ggml: $(GGML_STAMP) $(GGML_PLUGIN)

install-ggml: ggml install
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(GGML_PLUGIN)

# llama.cpp's libraries lie beside its programs in a build tree, and one directory over once installed.
LLAMA_LIB = $(abspath $(if $(wildcard $(LLAMA_BIN)/libllama.so),$(LLAMA_BIN),$(LLAMA_BIN)/../lib))
$(GGML_SCENARIOS): integrations/ggml/check/scenarios.cpp $(GGML_STAMP)
	@mkdir -p $(@D)
	$(call say,CXX)$(CXX) -std=c++20 $(WARNINGS) -isystem '$(LLAMA_CPP)/include' -isystem '$(GGML_ROOT)/include' \
	  -isystem '$(LLAMA_BIN)/../include' $< $(patsubst %,'$(LLAMA_LIB)/lib%.so',llama ggml ggml-base) \
	  -Wl,-rpath,'$(LLAMA_LIB)' $(LDFLAGS) -o $@

check-ggml: ggml $(GGML_SCENARIOS)
	$(PYTHON) -B integrations/ggml/check/check.py --plugin $(GGML_PLUGIN) --programs '$(LLAMA_BIN)' \
	  --scenarios $(GGML_SCENARIOS) $(if $(TTSIM),--ttsim '$(TTSIM)') $(ARGS) $(GGUF)
