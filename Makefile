PYTHON ?= python3
BIN := .venv/bin
ARM_ROOT := .venv/arm64
WINDOWS_ROOT := .venv/windows
WINDOWS_TESTS ?= tests/windows tests/core/test_files.py tests/core/test_images.py tests/labels/test_layouts.py \
	tests/labels/test_prelabels.py tests/commands/test_predict_outputs.py tests/commands/test_gpu_advice.py

.PHONY: demo demo-track test lint install install-mmdeploy install-tests test-slow test-install test-arm test-windows

# These work on every system, so tools/run.py defines them.
demo demo-track test lint install install-mmdeploy install-tests:
	$(PYTHON) tools/run.py $@

test-slow:
	$(PYTHON) tools/run.py test -m slow

test-install: install-tests
	tests/install/check.sh wheel pip $(CURDIR)/$(BIN)/python -c $(CURDIR)/requirements/constraints.txt

test-arm: install-tests $(ARM_ROOT)/proc/cpuinfo
	$(BIN)/python -m pytest -m arm

test-windows: install-tests $(WINDOWS_ROOT)/prepared
	tests/windows/run.sh $(WINDOWS_ROOT) $(BIN)/python $(WINDOWS_TESTS)

$(ARM_ROOT)/proc/cpuinfo: tests/arm/prepare.sh requirements/edge.txt | install
	tests/arm/prepare.sh $(ARM_ROOT) $(BIN)/python

$(WINDOWS_ROOT)/prepared: tests/windows/prepare.sh $(wildcard requirements/*.txt) | install-tests
	tests/windows/prepare.sh $(WINDOWS_ROOT) $(BIN)/python
