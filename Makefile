# `make` builds everything that `make install` installs, into $(BUILD). Each mk/*.mk adds the targets of one job.
#
#   SANITIZE=address,undefined   instrument everything; give such a build its own BUILD
#   WERROR=1                     treat warnings as errors
#   V=1                          print each command in full

VERSION := 0.2.0
BUILD ?= build
CXXFLAGS ?= -O2
PYTHON ?= python3

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
MAKEFLAGS += --no-builtin-rules

.PHONY: all clean FORCE
clean:
	rm -rf $(BUILD)

# The others use what the first two define.
FIRST := mk/compile.mk mk/library.mk
include $(FIRST) $(filter-out $(FIRST),$(sort $(wildcard mk/*.mk)))
-include $(shell find $(BUILD)/obj $(BUILD)/unity -name '*.d' 2>/dev/null)
