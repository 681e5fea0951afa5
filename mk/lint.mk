# `make lint` runs every linter; lint-format, lint-tidy, lint-shell, lint-python and lint-layers run one each,
# and tidy/DIRECTORY or tidy/FILE runs clang-tidy on that alone. `make format` rewrites the sources.

files_named = $(sort $(shell find $(wildcard .ci bench examples firmware integrations kernels loader packaging runtime scripts tests) \
                -path tests/data -prune -o -type f \( -false $(foreach pattern,$(1),-o -name '$(pattern)') \) -print))

.PHONY: lint lint-format lint-tidy lint-shell lint-python lint-layers format
lint: lint-format lint-shell lint-python lint-layers lint-tidy

lint-format:
	$(call say,LINT)clang-format --dry-run --Werror $(call files_named,*.c *.h *.cpp *.hpp)

format:
	$(call say,EDIT)clang-format -i $(call files_named,*.c *.h *.cpp *.hpp)

lint-shell:
	$(call say,LINT)shellcheck --external-sources .ci/run $(call files_named,*.sh)

lint-layers:
	$(call say,LINT)$(PYTHON) -B -m unittest discover -s tests/scripts && $(PYTHON) scripts/check_layers.py

# Debian 12 has no ruff.
LINT_TOOLS := $(BUILD)/lint-tools
$(LINT_TOOLS)/installed: scripts/lint-requirements.txt
	$(call say,PIP)$(PYTHON) -m venv $(@D) && $(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

lint-python: $(LINT_TOOLS)/installed $$(PYTHON_ENV)/installed
	$(call say,LINT)$(LINT_TOOLS)/bin/ruff check --quiet --no-cache setup.py $(call files_named,*.py)
	@$(LINT_TOOLS)/bin/mypy --no-error-summary --cache-dir $(BUILD)/mypy --python-executable $(PYTHON_ENV)/bin/python \
	  setup.py $(call files_named,*.py)

# clang-tidy's time goes into the headers' templates, so it takes the same units as the compiler, except that the
# library is only two: tidy-all/runtime and tidy-all/loader.
# The llama.cpp plug-in's entry points and its check are left out: they need the user's own headers.
TIDY_SOURCES = $(filter-out examples/%.cpp $(wildcard integrations/ggml/*.cpp integrations/ggml/check/*.cpp), \
                 $(call files_named,*.c *.cpp))
TIDY_GROUPED = $(LIBRARY_SOURCES) $(COMMAND_SOURCES) $(wildcard integrations/ggml/core/*.cpp) \
               $(wildcard $(TEST_DIRECTORIES:%=tests/%/*.cpp)) $(SUPPORT_SOURCES)
TIDY_UNITS = $(call directories_of,$(filter-out $(LIBRARY_SOURCES),$(TIDY_GROUPED))) \
             $(filter-out $(TIDY_GROUPED),$(TIDY_SOURCES))

# Unlike Debian 12's default, this release does not search the system's headers for findings that it would then hide.
TIDY_RELEASE := 22
# The compiler has already checked the format strings.
TIDY_HOST_FLAGS = $(CPPFLAGS) -I$(BUILD)/firmware -std=c++20 -DDOCTEST_CONFIG_SUPER_FAST_ASSERTS -DFMT_CONSTEVAL=
TIDY_RISCV_FLAGS = -I. -std=c++20 --target=riscv32-unknown-elf -march=rv32im -ffreestanding -fno-exceptions
is_riscv = $(filter firmware/% kernels/%,$(1))$(findstring /guest/,$(1))
tidy_flags_of = $(if $(call is_riscv,$(1)),$(TIDY_RISCV_FLAGS),$(if $(filter %.c,$(1)),$(CPPFLAGS) -std=c11,$(TIDY_HOST_FLAGS)))

$(BUILD)/obj/tidy-common.pch: mk/compile.mk
	$(call precompile,clang++-$(TIDY_RELEASE) $(TIDY_HOST_FLAGS) -w,$(COMMON_HEADERS))
$(BUILD)/obj/tidy-tests.pch: mk/compile.mk
	$(call precompile,clang++-$(TIDY_RELEASE) $(TIDY_HOST_FLAGS) -w,$(TEST_HEADERS))
# tests/support defines doctest's functions, so it must read doctest's header itself.
tidy_headers_of = $(if $(call is_riscv,$(1))$(filter %.c,$(1)),,$(BUILD)/obj/tidy-$(if \
                    $(filter $(TEST_DIRECTORIES:%=tests/%),$(1)),tests,common).pch)

# Recipe: $(call tidy,SOURCE)
tidy = $(call say,LINT)clang-tidy-$(TIDY_RELEASE) --quiet --config-file=.clang-tidy $(1) -- $(call tidy_flags_of,$*) \
         $(addprefix -include-pch ,$(filter %.pch,$^)) -w -fno-caret-diagnostics

lint-tidy: tidy-all/runtime tidy-all/loader $$(addprefix tidy/,$$(TIDY_UNITS))

tidy/runtime/device tidy-all/runtime: $(BUILD)/firmware/image.inc

tidy/%: $$(if $$(suffix $$*),$$*,$(BUILD)/unity/$$*.cpp) $$(call tidy_headers_of,$$*) FORCE
	$(call tidy,$<)

tidy-all/%: $(BUILD)/obj/tidy-common.pch FORCE
	@printf '#include "%s"\n' $(filter $*/%,$(LIBRARY_SOURCES)) >$(BUILD)/obj/tidy-$*.cpp
	$(call tidy,$(BUILD)/obj/tidy-$*.cpp)
