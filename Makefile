# `make` builds the library and the commands into $(BUILD). Each mk/*.mk adds the targets it is named for.
#
#   SANITIZE=address,undefined   instrument everything; give such a build its own BUILD
#   UNITY=1                      compile each directory as one translation unit: quicker from scratch
#   WERROR=1                     treat warnings as errors
#   V=1                          print each command in full

VERSION := 0.1.0
BUILD ?= build
CXXFLAGS ?= -O2

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
MAKEFLAGS += --no-builtin-rules

# Put before a command: shows `$(1) TARGET` in its place.
say = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-5s %s\n' '$(1)' '$@';)

WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
override CPPFLAGS += -I. -Iruntime/include -DFTTT_VERSION='"$(VERSION)"'
# No contraction: results must not depend on whether the compiler fuses a multiply and an add.
override CXXFLAGS += -std=c++20 -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -ffp-contract=off -pthread
override LDFLAGS += -pthread -Wl,--as-needed
override LDLIBS += -lfmt -lxxhash -luring -lnuma -ldl
ifdef SANITIZE
# Instrumented code takes over twice as long to compile with optimisation, so only the inner loops get it.
override CXXFLAGS += $(if $(findstring /runtime/fake,$@)$(findstring /runtime/tile,$@),-O1,-O0)
override CXXFLAGS += -g1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all
override LDFLAGS += -fsanitize=$(SANITIZE)
else
override CXXFLAGS += -ffunction-sections -fdata-sections
override LDFLAGS += -Wl,--gc-sections
# Every command carries a copy of these, and none of them is hot.
$(foreach name,cli/common trace,$(BUILD)/obj/runtime/$(name)/%.o $(BUILD)/unity/runtime/$(name).o): \
  private override CXXFLAGS += -Os
endif

sources_under = $(sort $(shell find $(1) -name '*.cpp' 2>/dev/null))
directories_of = $(patsubst %/,%,$(sort $(dir $(1))))
ifdef UNITY
objects_of = $(patsubst %,$(BUILD)/unity/%.o,$(call directories_of,$(1)))
else
objects_of = $(patsubst %.cpp,$(BUILD)/obj/%.o,$(1))
endif

# A command is one file, such as runtime/cli/ft-info.cpp; what commands share lies in a subdirectory.
COMMAND_MAINS := $(wildcard runtime/cli/ft-*.cpp loader/cli/ft-*.cpp)
COMMAND_SOURCES := $(filter-out $(COMMAND_MAINS),$(call sources_under,runtime/cli loader/cli))
COMMANDS := $(patsubst %.cpp,$(BUILD)/bin/%,$(notdir $(COMMAND_MAINS)))
LIBRARY_SOURCES := $(filter-out runtime/cli/% loader/cli/% runtime/ggml/%,$(call sources_under,runtime loader))
LIBRARY_OBJECTS := $(call objects_of,$(LIBRARY_SOURCES))
# Every object with its C++ symbols, for the commands and the tests. It is not installed.
INTERNAL := $(BUILD)/obj/libinternal.a

.PHONY: all clean FORCE
all: $(COMMANDS)

clean:
	rm -rf $(BUILD)

$(BUILD)/obj/%.o: %.cpp
	@mkdir -p $(@D)
	$(call say,CXX)$(CXX) $(CPPFLAGS) $(CXXFLAGS) $(WARNINGS) -MMD -MP -c $< -o $@

$(BUILD)/unity/%.cpp: FORCE
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(sort $(wildcard $*/*.cpp)) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(BUILD)/unity/%.o: $(BUILD)/unity/%.cpp
	$(call say,CXX)$(CXX) $(CPPFLAGS) $(CXXFLAGS) $(WARNINGS) -Wno-unknown-warning-option -Wno-subobject-linkage \
	  -MMD -MP -c $< -o $@

$(INTERNAL): $(LIBRARY_OBJECTS) $(call objects_of,$(COMMAND_SOURCES))
	@rm -f $@ && mkdir -p $(@D)
	@$(AR) qcsT $@ $^

main_object_of = $(patsubst %.cpp,$(BUILD)/obj/%.o,$(filter %/$(1).cpp,$(COMMAND_MAINS)))
$(COMMANDS): $(BUILD)/bin/%: $$(call main_object_of,$$*) $(INTERNAL)
	@mkdir -p $(@D)
	$(call say,LINK)$(CXX) $(LDFLAGS) $^ $(LDLIBS) -o $@

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj $(BUILD)/unity -name '*.d' 2>/dev/null)
