# The examples that are printed in the manual. The tests build them from that text, so it cannot go out of date.
# Those in examples/ are installed, and run by test-python and test-install.

EXAMPLE_FILES := $(wildcard examples/*.*)
EXAMPLES := $(BUILD)/examples
PUBLIC_HEADERS := $(wildcard runtime/include/fttt/*)

# An example starts with a comment that names its file.
$(EXAMPLES)/multiply.cpp: README.md
$(EXAMPLES)/multiply.c: docs/api.md
$(EXAMPLES)/perceptron.cpp $(EXAMPLES)/softmax.cpp: docs/pto.md
$(EXAMPLES)/multiply.cpp $(EXAMPLES)/multiply.c $(EXAMPLES)/perceptron.cpp $(EXAMPLES)/softmax.cpp:
	@mkdir -p $(@D)
	$(call say,GEN)sed -n '/^\/[*\/] $(@F):/,/^```/{/^```/!p}' $^ >$@

$(EXAMPLES)/%.cpp.o: $(EXAMPLES)/%.cpp $(PUBLIC_HEADERS)
	$(call say,CXX)$(CXX) -Iruntime/include $(CXXFLAGS) -O0 $(WARNINGS) -c $< -o $@
$(EXAMPLES)/%.c.o: $(EXAMPLES)/%.c $(PUBLIC_HEADERS)
	$(call say,CC)$(CC) -Iruntime/include -std=c11 -fPIC $(WARNINGS) -c $< -o $@

$(EXAMPLES)/multiply-c: $(EXAMPLES)/multiply.c.o
$(EXAMPLES)/multiply-cpp: $(EXAMPLES)/multiply.cpp.o
$(EXAMPLES)/perceptron: $(EXAMPLES)/perceptron.cpp.o
$(EXAMPLES)/softmax: $(EXAMPLES)/softmax.cpp.o
$(EXAMPLES)/multiply-c $(EXAMPLES)/multiply-cpp $(EXAMPLES)/perceptron $(EXAMPLES)/softmax: $(INTERNAL)
	$(link)

test-cli/matmul: $(EXAMPLES)/multiply-c $(EXAMPLES)/multiply-cpp
test-device/programs: $(EXAMPLES)/perceptron $(EXAMPLES)/softmax

# This one is a test case, which the fake's suite includes.
$(EXAMPLES)/fake_example.inc: docs/fake.md
	@mkdir -p $(@D)
	@sed -n '/^```cpp$$/,/^```$$/{/^```/!p}' $< >$@

FAKE_EXAMPLE_USERS := $(BUILD)/unity/tests/host/fake.o tidy/tests/host/fake
$(FAKE_EXAMPLE_USERS): $(EXAMPLES)/fake_example.inc
$(FAKE_EXAMPLE_USERS): private override CPPFLAGS += -I$(EXAMPLES)
