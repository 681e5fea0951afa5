# How host code is compiled and linked. All the .cpp files of a directory are one translation unit, because
# most of the compiler's time goes into the headers that they share. Only a program's main file stands alone.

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
has_inner_loops = $(findstring /runtime/fake,$@)$(findstring /runtime/tile,$@)
override CXXFLAGS += $(if $(has_inner_loops),-O1,-O0)
override CXXFLAGS += -g1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all
override LDFLAGS += -fsanitize=$(SANITIZE)
else
override CXXFLAGS += -ffunction-sections -fdata-sections
override LDFLAGS += -Wl,--gc-sections
# Every command carries a copy of these, and none of them is hot.
$(BUILD)/unity/runtime/cli/common.o $(BUILD)/unity/runtime/trace.o: private override CXXFLAGS += -Os
endif

sources_under = $(sort $(shell find $(1) -name '*.cpp' 2>/dev/null))
directories_of = $(patsubst %/,%,$(sort $(dir $(1))))
objects_of = $(patsubst %,$(BUILD)/unity/%.o,$(call directories_of,$(1)))

# A directory's unit is written again only when its list of files changes.
unit_lines_of = $(patsubst %,"%",$(sort $(wildcard $(1)/*.cpp)))
unit_lines_in = $(filter "%",$(file <$(1)))
differ = $(filter-out $(1),$(2))$(filter-out $(2),$(1))
$(BUILD)/unity/%.cpp: $$(if $$(call differ,$$(call unit_lines_of,$$*),$$(call unit_lines_in,$$@)),FORCE)
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(call unit_lines_of,$*) >$@

# clang can compile the commonest headers once, with the templates that they use. g++ gains little by that, and
# without it still finds a missing include.
COMMON_HEADERS := algorithm array atomic bit charconv chrono cmath cstring functional map memory mutex numeric \
                  optional random set span sstream string thread variant vector runtime/base/result.hpp
TEST_HEADERS := $(COMMON_HEADERS) rapidcheck.h runtime/backend/fake.hpp runtime/exec/plan.hpp runtime/fake/chip.hpp \
                runtime/noc/card.hpp tests/support/support.hpp

# Recipe: $(call precompile,COMMAND,HEADERS).
define precompile
@mkdir -p $(@D)
@printf '#include "%s"\n' $(2) >$(@:.pch=.hpp)
$(call say,PCH)$(1) -fpch-instantiate-templates -MD -MP -xc++-header $(@:.pch=.hpp) -o $@
endef

ifneq ($(and $(SANITIZE),$(findstring clang,$(CXX))),)
PRECOMPILED := $(BUILD)/obj/common.pch
use_precompiled = $(if $(has_inner_loops),,-include-pch $(PRECOMPILED))
$(PRECOMPILED): mk/compile.mk
	$(call precompile,$(CXX) $(CPPFLAGS) $(CXXFLAGS),$(COMMON_HEADERS) fmt/format.h)
endif

UNIT_WARNINGS := $(WARNINGS) -Wno-unknown-warning-option -Wno-subobject-linkage
$(BUILD)/unity/%.o: $(BUILD)/unity/%.cpp $(PRECOMPILED) Makefile
	$(call say,CXX)$(CXX) $(CPPFLAGS) $(CXXFLAGS) $(UNIT_WARNINGS) $(use_precompiled) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.cpp $(PRECOMPILED) Makefile
	@mkdir -p $(@D)
	$(call say,CXX)$(CXX) $(CPPFLAGS) $(CXXFLAGS) $(WARNINGS) $(use_precompiled) -MMD -MP -c $< -o $@

# Recipes: a program from the objects and archives among its prerequisites, and an archive for such programs.
define link
@mkdir -p $(@D)
$(call say,LINK)$(CXX) $(LDFLAGS) $(link_first) $(filter-out $(link_first) $(link_last),$(filter %.o,$^)) \
  $(filter %.a,$^) $(link_last) $(LDLIBS) -o $@
endef

define thin_archive
@rm -f $@ && mkdir -p $(@D)
@$(AR) qcsT $@ $^
endef
