# The tests under sanitizers, each kind in a build of its own.
#
#   make test-sanitizers   both of the next two, which are too long for CI
#   make test-asan         every suite under ASan and UBSan, with the tests and the commands instrumented too
#   make test-tsan         the cases that start threads, under TSan
#   make test-asan-quick   quicker: only the library is instrumented, and the slowest suites are left out

# They spend their time in the fake's harts, which the other device suites run too.
SLOW_SUITES := cli/fake cli/generate cli/matmul device/mutation device/programs device/recovery host/boards

# clang and lld build instrumented code in about half the time.
sanitized_make = $(MAKE) --no-print-directory CC=clang CXX=clang++ TEST_CXX=clang++ LDFLAGS=-fuse-ld=lld

.PHONY: test-sanitizers test-asan test-tsan test-asan-quick
test-sanitizers: test-asan test-tsan

test-asan:
	+$(sanitized_make) BUILD=$(BUILD)/asan SANITIZE=address,undefined test

test-tsan:
	+$(sanitized_make) BUILD=$(BUILD)/tsan SANITIZE=thread test-threads

test-asan-quick: $$(TEST_PROGRAMS) $(COMMANDS)
	+$(sanitized_make) BUILD=$(BUILD)/asan-quick SANITIZE=address,undefined PLAIN_BUILD=$(BUILD) \
	  $(addprefix test-,$(filter-out $(SLOW_SUITES),$(TEST_DIRECTORIES)))

# The objects of the tests and the commands are then taken from that build. The library is linked before the tests,
# so that its instrumented copies of inline functions are the ones kept.
ifdef PLAIN_BUILD
BORROWED = $(call objects_of,$(COMMAND_SOURCES) $(shell find tests -name '*.cpp')) $(COMMAND_MAINS:%.cpp=$(BUILD)/obj/%.o)
$(BORROWED) $(BUILD)/unity/tests/headers.o: $(BUILD)/%: $(PLAIN_BUILD)/%
	@mkdir -p $(@D) && ln -f $< $@
$(BUILD)/tests/%: private link_first := $(LIBRARY_OBJECTS)
endif
