"""Trains Ultralytics as a black box. Runs in the peer's own environment: peer_train.py MODEL THREADS SETTINGS_JSON."""

import json
import sys

import torch
from ultralytics import YOLO

if __name__ == '__main__':
    model, threads = YOLO(sys.argv[1]), int(sys.argv[2])
    if threads:  # it resets the count while starting, and by default leaves one core idle
        model.add_callback('on_train_start', lambda trainer: torch.set_num_threads(threads))
    model.train(**json.loads(sys.argv[3]))
