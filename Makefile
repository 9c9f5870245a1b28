PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
TEST_TOOLS := .venv/.test-tools
MMDEPLOY := .venv/.mmdeploy
ARM_ROOT := .venv/arm64
PIP_INSTALL := $(BIN)/python -m pip install -c requirements/constraints.txt
# Each demo gets a folder of its own, as a run is never overwritten.
DEMO := work_dirs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo demo-track test test-install test-arm lint install install-mmdeploy

demo: $(INSTALLED)
	$(BIN)/maizedet data sample $(DEMO)/synthetic-rows
	$(BIN)/python tools/train.py configs/pgi_yolo_obb.py --data $(DEMO)/synthetic-rows --work-dir $(DEMO)/run \
		--img-size 192 --batch-size 8 --epochs 15
	$(BIN)/python tools/test.py $(DEMO)/run/best.pth --data $(DEMO)/synthetic-rows --out $(DEMO)/metrics.json
	$(BIN)/maizedet predict $(DEMO)/run/best.pth $(DEMO)/synthetic-rows/test --out $(DEMO)/results.jsonl \
		--show-dir $(DEMO)/pictures

demo-track: $(INSTALLED)
	$(BIN)/maizedet data drive $(DEMO)/synthetic-drive
	$(BIN)/maizedet export pgi-yolo_synthetic-rows --out $(DEMO)/model.onnx
	$(BIN)/maizedet track $(DEMO)/model.onnx $(DEMO)/synthetic-drive/drive.mp4 --out $(DEMO)/events.jsonl \
		--camera $(DEMO)/synthetic-drive/camera.yaml --show $(DEMO)/tracked.mp4

test: $(TEST_TOOLS) $(MMDEPLOY)
	$(BIN)/python -m pytest

test-install: $(TEST_TOOLS)
	tests/install/check.sh wheel pip $(PYTHON) -c $(CURDIR)/requirements/constraints.txt

test-arm: $(TEST_TOOLS) $(MMDEPLOY) $(ARM_ROOT)/proc/cpuinfo
	$(BIN)/python -m pytest -m arm

lint: $(TEST_TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

install-mmdeploy: $(MMDEPLOY)

$(INSTALLED): setup.py pyproject.toml $(wildcard requirements/*.txt)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) -e .
	@# mmcv pulls in the OpenCV build that needs libGL. Where that is missing, the headless build takes its place.
	$(BIN)/python -c 'import cv2' 2>/dev/null || $(PIP_INSTALL) --force-reinstall --no-deps opencv-python-headless
	touch $@

$(TEST_TOOLS): $(INSTALLED)
	$(PIP_INSTALL) -r requirements/tests.txt -r requirements/baselines.txt
	touch $@

$(MMDEPLOY): $(INSTALLED)
	$(PIP_INSTALL) --no-deps -r requirements/mmdeploy.txt
	touch $@

$(ARM_ROOT)/proc/cpuinfo: tests/arm/prepare.sh requirements/edge.txt | $(INSTALLED)
	tests/arm/prepare.sh $(ARM_ROOT) $(BIN)/python
