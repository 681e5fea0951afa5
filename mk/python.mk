# The Python package, which setup.py builds.
#
#   make wheel          a wheel in $(BUILD)/wheel
#   make test-python    installs that wheel in an environment of its own, and runs tests/python and the examples

PYTHON_ENV := $(BUILD)/python-env
PIP := $(PYTHON_ENV)/bin/pip --quiet --disable-pip-version-check

$(PYTHON_ENV)/installed: scripts/python-requirements.txt
	$(call say,PIP)$(PYTHON) -m venv $(@D) && $(PIP) install --no-compile -r $<
	@touch $@

.PHONY: fill-python-package wheel test-python
fill-python-package: $(SHARED_LIBRARY) $(SHARED_COMMANDS)
	$(call say,COPY)install -sDm755 $(SHARED_LIBRARY) '$(PACKAGE)/lib/$(SONAME)'
	$(call install_commands,$(PACKAGE)/bin,--strip)
	@install -Dm644 -t '$(PACKAGE)/examples' $(EXAMPLE_FILES)

wheel: $(SHARED_LIBRARY) $(SHARED_COMMANDS) $(PYTHON_ENV)/installed
	@rm -rf $(BUILD)/python $(BUILD)/wheel
	$(call say,PIP)BUILD=$(BUILD) $(PIP) wheel --no-build-isolation --no-deps --wheel-dir $(BUILD)/wheel .

test-python: wheel
	@$(PIP) install --force-reinstall --no-deps $(BUILD)/wheel/*.whl
	$(call say,TEST)FTTT_DEVICE=fake $(PYTHON_ENV)/bin/python -B -m unittest discover -s tests/python $(ARGS)
