# Each directory under tests/unit and tests/system is one doctest program: `make test-NAME` builds and runs
# it, with ARGS passed on. Programs find their data, device and commands through tests/support.

DATA ?= tests/data
SUITE_DIRECTORIES := $(call directories_of,$(wildcard tests/unit/*/*.cpp tests/system/*/*.cpp))
SUITES := $(notdir $(SUITE_DIRECTORIES))
# Test cases that start threads are marked, and CI also runs them under ThreadSanitizer.
THREAD_SUITES = $(notdir $(call directories_of,$(shell grep -rlF 'test_suite("threads")' $(SUITE_DIRECTORIES))))
SUPPORT := $(BUILD)/obj/libsupport.a
RUN_TEST = FTTT_TEST_DATA=$(abspath $(DATA)) FTTT_TEST_BUILD=$(abspath $(BUILD))

# Tests spend their time in the library, so they are compiled for a quick build.
$(BUILD)/obj/tests/%.o $(BUILD)/unity/tests/%.o: private override CXXFLAGS += -O0 -DDOCTEST_CONFIG_SUPER_FAST_ASSERTS
ifndef SANITIZE
$(BUILD)/obj/tests/support/%.o $(BUILD)/unity/tests/support.o: private override CXXFLAGS += -O1
endif

$(SUPPORT): $(call objects_of,$(call sources_under,tests/support))
	@rm -f $@ && mkdir -p $(@D)
	@$(AR) qcsT $@ $^

suite_objects_of = $(call objects_of,$(wildcard $(filter %/$(1),$(SUITE_DIRECTORIES))/*.cpp))
$(SUITES:%=$(BUILD)/tests/%): $(BUILD)/tests/%: $$(call suite_objects_of,$$*) $(SUPPORT) $(INTERNAL)
	@mkdir -p $(@D)
	$(call say,LINK)$(CXX) $(LDFLAGS) $(filter %.o,$^) $(SUPPORT) $(INTERNAL) $(LDLIBS) -lrapidcheck -o $@

.PHONY: test test-data test-threads $(SUITES:%=test-%)
test: $(SUITES:%=test-%)
test-data: test-trace
test-threads: override ARGS += --test-suite=threads
test-threads: $(addprefix test-,$(THREAD_SUITES))

$(SUITES:%=test-%): test-%: $(BUILD)/tests/%
	$(call say,TEST)$(RUN_TEST) $< $(ARGS)

# System suites also run the commands.
$(patsubst tests/system/%,test-%,$(filter tests/system/%,$(SUITE_DIRECTORIES))): $(COMMANDS)
