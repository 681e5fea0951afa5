# The PTO model's conformance vectors, its device suite, the example in its manual, and the planning benchmark.

.PHONY: test-data
test-data: test-pto

DEVICE_SUITES += programs

# The example is built from the manual's text, so the two cannot drift apart.
$(BUILD)/examples/perceptron.cpp: docs/pto.md
	@mkdir -p $(@D)
	$(call say,GEN)sed -n '/^\/\/ perceptron.cpp/,/^```/{/^```/!p}' $< >$@

$(BUILD)/examples/perceptron.o: $(BUILD)/examples/perceptron.cpp $(wildcard runtime/include/fttt/*)
	$(call say,CXX)$(CXX) -Iruntime/include $(CXXFLAGS) -O0 $(WARNINGS) -c $< -o $@

$(BUILD)/examples/perceptron: $(BUILD)/examples/perceptron.o
$(BUILD)/bench/plan: $(BUILD)/obj/bench/plan.o
$(BUILD)/examples/perceptron $(BUILD)/bench/plan: $(INTERNAL)
	@mkdir -p $(@D)
	$(call say,LINK)$(CXX) $(LDFLAGS) $(filter %.o,$^) $(INTERNAL) $(LDLIBS) -o $@

test-programs: $(BUILD)/examples/perceptron

.PHONY: bench bench-plan
bench: bench-plan
bench-plan: $(BUILD)/bench/plan
	$<
