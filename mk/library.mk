# The shared and the static library, which export the C interface and nothing else, and the commands.

# A command is one file, such as runtime/cli/ft-info.cpp; what commands share lies in a subdirectory.
COMMAND_MAINS := $(wildcard runtime/cli/ft-*.cpp loader/cli/ft-*.cpp)
COMMAND_SOURCES := $(filter-out $(COMMAND_MAINS),$(call sources_under,runtime/cli loader/cli))
COMMANDS := $(patsubst %.cpp,$(BUILD)/bin/%,$(notdir $(COMMAND_MAINS)))
LIBRARY_SOURCES := $(filter-out runtime/cli/% loader/cli/%,$(call sources_under,runtime loader))
LIBRARY_OBJECTS := $(call objects_of,$(LIBRARY_SOURCES))
# Every object with its C++ symbols, for the commands and the tests. It is not installed.
INTERNAL := $(BUILD)/obj/libinternal.a

NM ?= nm
OBJCOPY ?= objcopy
SONAME := libfttt.so.0
SHARED_LIBRARY := $(BUILD)/lib/libfttt.so.$(VERSION)
LIBRARIES := $(BUILD)/lib/libfttt.so $(BUILD)/lib/libfttt.a

.PHONY: libraries
all: libraries $(COMMANDS)
libraries: $(LIBRARIES)

# A sanitizer's runtime may belong to the program, so then some symbols stay undefined.
$(SHARED_LIBRARY): $(LIBRARY_OBJECTS) runtime/libfttt.map
	@mkdir -p $(@D)
	$(call say,LINK)$(CXX) -shared $(LDFLAGS) -Wl,-soname,$(SONAME) -Wl,--version-script,runtime/libfttt.map \
	  $(if $(SANITIZE),,-z defs) $(filter %.o,$^) $(LDLIBS) -o $@

$(BUILD)/lib/libfttt.so: $(SHARED_LIBRARY)
	@ln -sf $(<F) $(@D)/$(SONAME)
	@ln -sf $(SONAME) $@

# One object whose C++ symbols are local, so that they cannot meet a program's own copies of the same
# templates. For that, section groups are dissolved and "unique" symbols are first made weak.
$(BUILD)/obj/fttt.o: $(LIBRARY_OBJECTS) runtime/libfttt.a.ld
	@mkdir -p $(@D)
	$(call say,LINK)$(LD) -r --force-group-allocation --gc-sections --gc-keep-exported -T runtime/libfttt.a.ld \
	  $(filter %.o,$^) -o $@
	@$(NM) $@ | awk '$$2 == "u" { print "--weaken-symbol=" $$3 }' | xargs $(OBJCOPY) $@
	@$(OBJCOPY) --wildcard --keep-global-symbol='ft_tt_*' $@

$(BUILD)/lib/libfttt.a: $(BUILD)/obj/fttt.o
	@rm -f $@ && mkdir -p $(@D)
	$(call say,AR)$(AR) qcs $@ $<

$(INTERNAL): $(LIBRARY_OBJECTS) $(call objects_of,$(COMMAND_SOURCES))
	$(thin_archive)

main_object_of = $(patsubst %.cpp,$(BUILD)/obj/%.o,$(filter %/$(1).cpp,$(COMMAND_MAINS)))
ifndef SANITIZE
# A main file is mostly CLI11's parser, which is large and runs once.
$(COMMAND_MAINS:%.cpp=$(BUILD)/obj/%.o): private override CXXFLAGS += -Os
endif
$(COMMANDS): $(BUILD)/bin/%: $$(call main_object_of,$$*) $(INTERNAL)
	$(link)
