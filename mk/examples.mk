# The C and C++ examples, for the tests that run them. Those that the manual prints are built from that text.
# test-python and test-install run the rest of examples/.

EXAMPLE_FILES := $(wildcard examples/*.*)
EXAMPLES := $(BUILD)/examples
PUBLIC_HEADERS := $(wildcard runtime/include/fttt/*)

# A printed example starts with a comment that names its file.
$(EXAMPLES)/softmax.cpp: docs/pto.md
	@mkdir -p $(@D)
	$(call say,GEN)sed -n '/^\/[*\/] $(@F):/,/^```/{/^```/!p}' $^ >$@

$(EXAMPLES)/multiply.cpp $(EXAMPLES)/multiply.c $(EXAMPLES)/perceptron.cpp: $(EXAMPLES)/%: examples/%
	@mkdir -p $(@D) && cp $< $@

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
