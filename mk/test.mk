# The test suites. Each directory tests/KIND/NAME is one doctest program, and its KIND says what it needs:
#
#   host     nothing but this computer: pure code, or a fake chip that the test makes itself
#   device   the device under test, which is the fake unless one of the last three targets below is used
#   cli      the built commands
#
#   make test [ARGS=...]          all of them; ARGS go to doctest
#   make test-NAME                those of that name, of any kind; likewise test-KIND and test-KIND/NAME
#   make test-threads             only the cases marked as starting threads
#   make test-data DATA=DIR       those that read reference data, on another directory laid out as tests/data
#   make test-standin             tests/device on the kmd back end, over a stand-in for the driver
#   make test-ttsim TTSIM=PATH    tests/device on the vendor's simulator
#   make test-card                tests/device on $FTTT_DEVICE, else card:0; it overwrites what is staged there

TEST_KINDS := host device cli
TEST_DIRECTORIES := $(patsubst tests/%,%,$(call directories_of,$(wildcard $(TEST_KINDS:%=tests/%/*/*.cpp))))
TEST_NAMES := $(sort $(notdir $(TEST_DIRECTORIES)))
STRAY_TESTS := $(filter-out $(wildcard $(TEST_KINDS:%=tests/%/*/*.cpp)),$(shell find tests -name '*_test.cpp'))
ifneq ($(STRAY_TESTS),)
$(error no suite would run $(STRAY_TESTS): a test belongs in tests/host/NAME, tests/device/NAME or tests/cli/NAME)
endif

# Tests spend their time in the library, so they are compiled for a quick build: without optimisation, and by
# clang, which with precompiled headers takes a third of g++'s time. TEST_CXX=g++ does without clang.
TEST_CXX := $(if $(SANITIZE),$(CXX),clang++)
TEST_UNITS := $(BUILD)/unity/tests
$(TEST_UNITS)/%: private override CXX := $(TEST_CXX)
$(TEST_UNITS)/%: private override CXXFLAGS += -O0 -DDOCTEST_CONFIG_SUPER_FAST_ASSERTS
ifndef SANITIZE
$(TEST_UNITS)/support.o: private override CXXFLAGS += -O1
endif

SUPPORT_SOURCES := $(call sources_under,tests/support)
SUPPORT := $(BUILD)/obj/libsupport.a
$(SUPPORT): $(call objects_of,$(SUPPORT_SOURCES))
	$(thin_archive)

test_program_of = $(addprefix $(BUILD)/tests/,$(subst /,-,$(1)))
TEST_PROGRAMS := $(call test_program_of,$(TEST_DIRECTORIES))
$(foreach suite,$(TEST_DIRECTORIES),$(eval $(call test_program_of,$(suite)): $(BUILD)/unity/tests/$(suite).o))
$(TEST_PROGRAMS): private override LDLIBS += -lrapidcheck
$(TEST_PROGRAMS): $(SUPPORT) $(INTERNAL)
	$(link)

# The precompiled headers' inline functions are compiled once too. They are linked last, so that the library keeps
# its own copies.
ifneq ($(findstring clang,$(TEST_CXX)),)
$(TEST_PROGRAMS): $(TEST_UNITS)/headers.o
$(TEST_PROGRAMS): private link_last := $(TEST_UNITS)/headers.o
$(TEST_PROGRAMS): private override LDFLAGS += -fuse-ld=lld
ifndef PLAIN_BUILD
SUITE_OBJECTS := $(TEST_DIRECTORIES:%=$(TEST_UNITS)/%.o) $(TEST_UNITS)/support/programs.o
$(TEST_UNITS)/headers.pch: mk/compile.mk
	$(call precompile,$(CXX) $(CPPFLAGS) $(CXXFLAGS) -fpch-codegen,$(TEST_HEADERS))
$(TEST_UNITS)/headers.o: $(TEST_UNITS)/headers.pch
	$(call say,CXX)$(CXX) $(CXXFLAGS) -w -c $< -o $@
$(SUITE_OBJECTS): $(TEST_UNITS)/headers.pch
$(SUITE_OBJECTS): private use_precompiled := -include-pch $(TEST_UNITS)/headers.pch
endif
endif

# This suite counts allocations with its own operator new. TSan's takes its place for the threaded cases.
ifeq ($(SANITIZE),thread)
$(BUILD)/tests/host-boards: private override LDFLAGS += -z muldefs
endif

DATA ?= tests/data
RUN_TEST = FTTT_TEST_DATA=$(abspath $(DATA)) FTTT_TEST_BUILD=$(abspath $(BUILD)) FTTT_TEST_CROSS=$(CROSS)
tests_matching = $(addprefix test-,$(filter $(1),$(TEST_DIRECTORIES)))

.PHONY: test $(addprefix test-,$(TEST_KINDS) $(TEST_NAMES) $(TEST_DIRECTORIES))
test: $(TEST_KINDS:%=test-%)
$(foreach kind,$(TEST_KINDS),$(eval test-$(kind): $(call tests_matching,$(kind)/%)))
$(foreach name,$(TEST_NAMES),$(eval test-$(name): $(call tests_matching,%/$(name))))
$(call tests_matching,cli/%): $(COMMANDS)
$(call tests_matching,%): test-%: $$(call test_program_of,$$*)
	$(call say,TEST)$(RUN_TEST) $< $(ARGS)

.PHONY: test-threads test-data test-data-convert test-standin test-ttsim test-card
THREADED := $(call directories_of,$(shell grep -rlF 'test_suite("threads")' $(TEST_DIRECTORIES:%=tests/%)))
test-threads: override ARGS += --test-suite=threads
test-threads: $(THREADED:tests/%=test-%)

test-data: $(addprefix test-,artifact matmul model pto stage tensix tile trace) test-data-convert
test-data-convert: $(BUILD)/tests/cli-convert $(BUILD)/bin/ft-convert
	$(RUN_TEST) $< -tc='reference:*'

test_device_on = FTTT_TEST_DEVICE='$(1)' $(MAKE) --no-print-directory test-device

test-standin:
	+$(call test_device_on,standin)

test-ttsim:
	$(if $(TTSIM),,$(error give the simulator's path: make test-ttsim TTSIM=PATH/libttsim.so))
	+$(call test_device_on,ttsim:$(abspath $(TTSIM)))

test-card:
	+$(call test_device_on,$(or $(FTTT_DEVICE),card:0))
