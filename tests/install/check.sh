#!/usr/bin/env bash
# Installs maizedet into a new environment outside the checkout, and runs the main job there.
# Usage: check.sh wheel|sdist|git|board [pip|uv] [PYTHON] [INSTALL OPTIONS...]
set -euo pipefail
kind=$1 installer=${2:-pip} python=${3:-python3.14} options=("${@:4}")
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

install() {
    if [ "$installer" = uv ]; then
        uv pip install --quiet --python env/bin/python "${options[@]}" "$@"
    else
        env/bin/python -m pip install --quiet --no-compile "${options[@]}" "$@"
    fi
}
maizedet() { XDG_CACHE_HOME=$scratch/cache env/bin/maizedet "$@"; }

"$python" -m venv env
if [ "$kind" != git ]; then  # the wheel is built from the sdist, so each must be whole
    "$checkout/.venv/bin/python" -m build --outdir dist "$checkout" >build.log 2>&1 || { cat build.log; exit 1; }
fi
case $kind in
    wheel) install dist/*.whl ;;
    sdist) install dist/*.tar.gz ;;
    git) install "git+file://$checkout" ;;
    board) install -r "$checkout/requirements/edge.txt" && install --no-deps dist/*.whl ;;
esac
# The README's step for a system without libGL.
env/bin/python -c 'import cv2' 2>/dev/null || install --force-reinstall --no-deps opencv-python-headless

maizedet doctor
maizedet data sample rows --photos 20 --seed 9
if [ "$kind" = board ]; then
    "$checkout/.venv/bin/maizedet" export pgi-yolo_synthetic-rows --out model.onnx
else
    maizedet train pgi_yolo_obb --data rows --epochs 2 --img-size 128 --work-dir run
    maizedet test run/best.pth --data rows
    maizedet export run/best.pth --out trained.onnx
    maizedet predict pgi-yolo_synthetic-rows rows/test --out zoo.jsonl --show-dir pictures
    maizedet export pgi-yolo_synthetic-rows --out model.onnx --int8 --data rows
fi
maizedet test model.onnx --data rows --split all --out metrics.json
env/bin/python -c 'import json, sys; sys.exit(json.load(open("metrics.json"))["mAP50"] < 0.9)'
maizedet data drive drive --seconds 4
maizedet track model.onnx drive/drive.mp4 --camera drive/camera.yaml --out events.jsonl
test -s events.jsonl
echo "passed: $kind, $installer, $(env/bin/python --version)"
