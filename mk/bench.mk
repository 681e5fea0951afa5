# `make bench` measures the figures of docs/performance.md; each bench-NAME measures some of them.
#
#   TTSIM=PATH            also compare the fake's speed with the vendor's simulator's
#   LLAMA_BIN=DIR         where llama-quantize is, if not on PATH
#   BENCH_DIRECTORY=DIR   bench-stage needs about 5 GiB there, on a disk

BENCH_DIRECTORY ?= $(BUILD)
BENCHMARKS := bench-convert bench-fake bench-matmul bench-plan bench-stage

.PHONY: bench $(BENCHMARKS)
bench: $(BENCHMARKS)

$(BUILD)/bench/%: $(BUILD)/obj/bench/%.o $(INTERNAL)
	$(link)

bench-convert: $(BUILD)/bin/ft-convert
	$(PYTHON) bench/convert.py $< --scratch $(BUILD) --llama-bin '$(LLAMA_BIN)'

bench-fake: $(BUILD)/bin/ft-bench
	$< dram
	$< silicon
	$(PYTHON) bench/noc_errors.py $< tests/data/silicon/noc_latencies.csv

bench-matmul: $(BUILD)/bin/ft-bench
	$< simulators $(if $(TTSIM),--ttsim $(abspath $(TTSIM)))
	$< matmul --device fake:board=p150a
	$< matmul --device fake:board=p100a
	$< token --device fake
	$< prefill --device fake

bench-plan: $(BUILD)/bench/plan $(BUILD)/bench/token_plan
	$(BUILD)/bench/plan
	$(BUILD)/bench/token_plan

bench-stage: $(BUILD)/bench/stage $(BUILD)/bin/ft-load
	$^ $(BENCH_DIRECTORY)
