# The llama.cpp plug-in (docs/llama-cpp.md). LLAMA_CPP is the source of the llama.cpp, or just the ggml, that
# will load it. Nothing else in the project needs it.
#
#   make ggml LLAMA_CPP=DIR
#   make install-ggml LLAMA_CPP=DIR
#   make check-ggml LLAMA_CPP=DIR LLAMA_BIN=DIR GGUF='A.gguf B.gguf' [TTSIM=PATH]

GGML_ROOT := $(if $(wildcard $(LLAMA_CPP)/ggml/CMakeLists.txt),$(LLAMA_CPP)/ggml,$(LLAMA_CPP))
GGML_PLUGIN := $(BUILD)/lib/libggml-fttt.so
GGML_CORE_OBJECTS := $(call objects_of,$(wildcard runtime/ggml/core/*.cpp))
GGML_STAMP := $(BUILD)/obj/ggml-source

ggml_version_part = $(shell sed -n 's/^set(GGML_VERSION_$(1) \([0-9]*\)).*/\1/p' '$(GGML_ROOT)/CMakeLists.txt')
GGML_VERSION = $(call ggml_version_part,MAJOR).$(call ggml_version_part,MINOR).$(call ggml_version_part,PATCH)

# It changes with the source tree's headers, so that a plug-in for one ggml is never kept for another.
$(GGML_STAMP): FORCE
	$(if $(wildcard $(GGML_ROOT)/src/ggml-backend-impl.h),,$(error \
	  LLAMA_CPP='$(LLAMA_CPP)' has no ggml/src/ggml-backend-impl.h: give the source of the llama.cpp that you run))
	@mkdir -p $(@D)
	@(cd '$(GGML_ROOT)' && cksum CMakeLists.txt include/*.h src/ggml-backend-impl.h) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

# ggml's symbols stay undefined: they must be those of the program that loads it.
$(GGML_PLUGIN): $(wildcard runtime/ggml/*.?pp) $(GGML_CORE_OBJECTS) $(BUILD)/lib/libfttt.so $(GGML_STAMP)
	$(call say,CXX)$(CXX) -shared $(CPPFLAGS) $(CXXFLAGS) $(WARNINGS) -DFTTT_GGML_VERSION='"$(GGML_VERSION)"' \
	  -isystem '$(GGML_ROOT)/include' -isystem '$(GGML_ROOT)/src' $(filter %.cpp %.o,$^) \
	  $(LDFLAGS) -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN' -lfttt -lfmt -lxxhash -o $@

$(BUILD)/tests/host-ggml: $(GGML_CORE_OBJECTS)

.PHONY: ggml install-ggml check-ggml
ggml: $(GGML_STAMP) $(GGML_PLUGIN)

install-ggml: ggml install
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(GGML_PLUGIN)

check-ggml: ggml
	$(PYTHON) scripts/check_llama_cpp.py --plugin $(GGML_PLUGIN) --programs '$(LLAMA_BIN)' \
	  $(if $(TTSIM),--ttsim '$(TTSIM)') $(ARGS) $(GGUF)
