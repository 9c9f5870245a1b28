"""Slices a mosaic with SAHI and Ultralytics, as black boxes. Runs in the peer's own environment.

peer_sahi.py export NETWORK IMG_SIZE OUT.onnx                   its own export, with random weights
peer_sahi.py predict MODEL.onnx PHOTO TILE IMG_SIZE THRESHOLD   prints its seconds and each box's points
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from ultralytics import YOLO

OVERLAP = 0.2


def predict(model: str, photo: str, tile: int, img_size: int, threshold: float) -> None:
    Image.MAX_IMAGE_PIXELS = None
    detector = AutoDetectionModel.from_pretrained(
        'ultralytics', model_path=model, confidence_threshold=threshold, image_size=img_size, device='cpu'
    )
    detector.perform_inference(np.zeros((tile, tile, 3), np.uint8))
    torch.set_num_threads(1)  # its few tensor operations are quicker without a second pool of threads
    started = time.perf_counter()
    slicing = {
        'slice_height': tile,
        'slice_width': tile,
        'overlap_height_ratio': OVERLAP,
        'overlap_width_ratio': OVERLAP,
    }
    found = get_sliced_prediction(photo, detector, **slicing, verbose=0).object_prediction_list
    seconds = time.perf_counter() - started
    outlines = [
        [value for part in one.mask.segmentation for value in part] if one.mask else one.bbox.to_xyxy() for one in found
    ]
    rows = [
        [one.category.name, float(one.score.value), list(map(float, points))]
        for one, points in zip(found, outlines, strict=True)
    ]
    print('found', json.dumps([seconds, rows]))


if __name__ == '__main__':
    if sys.argv[1] == 'export':
        Path(YOLO(f'{sys.argv[2]}.yaml').export(format='onnx', imgsz=int(sys.argv[3]))).replace(sys.argv[4])
    else:
        predict(sys.argv[2], sys.argv[3], int(sys.argv[4]), int(sys.argv[5]), float(sys.argv[6]))
