# `make bench` measures the figures of docs/performance.md; each bench-NAME measures some of them.
#
#   TTSIM=PATH            also compare the fake's speed with the vendor's simulator's
#   LLAMA_BIN=DIR         where llama-quantize is, if not on PATH
#   BENCH_DIRECTORY=DIR   bench-stage needs about 5 GiB there, on a disk

BENCH_DIRECTORY ?= $(BUILD)
BENCHMARKS := bench-convert bench-decode bench-prompt bench-fake bench-matmul bench-plan bench-stage

.PHONY: bench $(BENCHMARKS)
bench: $(BENCHMARKS)

$(BUILD)/bench/%: $(BUILD)/obj/bench/%.o $(INTERNAL)
	$(link)

bench-convert: $(BUILD)/bin/ft-convert
	$(PYTHON) bench/convert.py $< --scratch $(BUILD) --llama-bin '$(LLAMA_BIN)'

bench-decode: $(BUILD)/bin/ft-bench
	for context in 128 4096 16384 32768; do \
	  $< decode --device fake --model llama3-8b --context $$context && \
	  $< decode --device fake --model llama3-8b --format bfp4_b --context $$context && \
	  $< decode --device fake --model llama3.2-1b --context $$context || exit; done
	for context in 128 4096; do $< decode --device fake --model llama3-8b --sequences 32 --context $$context || exit; done

bench-prompt: $(BUILD)/bin/ft-bench
	for tokens in 512 2048; do for choice in '--format bfp4_b --fidelity lofi' '--fidelity hifi2' ''; do \
	  $< prompt --device fake --model llama3-8b --tokens $$tokens $$choice || exit; done; done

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
