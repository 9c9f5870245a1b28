PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
TEST_TOOLS := .venv/.test-tools
PIP_INSTALL := $(BIN)/python -m pip install -c requirements/constraints.txt
# Each demo gets a folder of its own, as a run is never overwritten.
DEMO := work_dirs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test lint install

demo: $(INSTALLED)
	$(BIN)/maizedet data sample $(DEMO)/synthetic-rows
	$(BIN)/python tools/train.py configs/pgi_yolo_obb.py --data $(DEMO)/synthetic-rows --work-dir $(DEMO)/run \
		--img-size 192 --batch-size 8 --epochs 15
	$(BIN)/python tools/test.py $(DEMO)/run/best.pth --data $(DEMO)/synthetic-rows --out $(DEMO)/metrics.json
	$(BIN)/maizedet predict $(DEMO)/run/best.pth $(DEMO)/synthetic-rows/test --out $(DEMO)/results.jsonl \
		--show-dir $(DEMO)/pictures

test: $(TEST_TOOLS)
	$(BIN)/python -m pytest

lint: $(TEST_TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): setup.py pyproject.toml $(wildcard requirements/*.txt)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) -e .
	@# mmcv pulls in the OpenCV build that needs libGL. Where that is missing, the headless build takes its place.
	$(BIN)/python -c 'import cv2' 2>/dev/null || $(PIP_INSTALL) --force-reinstall --no-deps opencv-python-headless
	touch $@

$(TEST_TOOLS): $(INSTALLED)
	$(PIP_INSTALL) -r requirements/tests.txt
	touch $@
