# The commands as they are installed. Those in $(BUILD)/bin each hold a copy of the runtime, and can run anywhere.
# The installed ones share one copy, which they find relative to their own directory.

COMMAND_NAMES := $(notdir $(COMMANDS))
SHARED_COMMANDS := $(COMMAND_NAMES:%=$(BUILD)/shared/bin/%)
COMMANDS_DIRECTORY := ../lib/fttt
COMMANDS_LIBRARY := $(BUILD)/shared/lib/fttt/libfttt-commands-$(VERSION).so
entry_names = -DENTRY=enter_$(subst -,_,$*) -DCOMMAND_MAIN=$(subst -,_,$*)_main

all: $(SHARED_COMMANDS)

$(BUILD)/shared/%.main.o: $$(call main_object_of,$$*)
	@mkdir -p $(@D)
	@$(OBJCOPY) --redefine-sym main=$(subst -,_,$*)_main $< $@

$(BUILD)/shared/%.entry.o: packaging/command_entry.c
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -fPIC $(entry_names) -c $< -o $@

$(COMMANDS_LIBRARY): $(foreach part,main entry,$(COMMAND_NAMES:%=$(BUILD)/shared/%.$(part).o)) $(INTERNAL) packaging/commands.map
	@mkdir -p $(@D)
	$(call say,LINK)$(CXX) --shared $(LDFLAGS) -Wl,-soname,$(@F) -Wl,--version-script,packaging/commands.map \
	  $(if $(SANITIZE),,-z defs) $(filter %.o %.a,$^) $(LDLIBS) -o $@

$(SHARED_COMMANDS): $(BUILD)/shared/bin/%: packaging/command_start.c $(COMMANDS_LIBRARY)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(entry_names) $(LDFLAGS) $^ -Wl,-rpath,'$$ORIGIN/$(COMMANDS_DIRECTORY)' -o $@

# Recipe: $(call install_commands,DIRECTORY,OPTIONS OF install)
define install_commands
$(call say,COPY)install $(2) -Dm755 -t '$(1)' $(SHARED_COMMANDS)
@install $(2) -Dm644 -t '$(1)/$(COMMANDS_DIRECTORY)' $(COMMANDS_LIBRARY)
endef
