"""Prints the CPU seconds a photo of Ultralytics' training loader: peer_loader.py YAML TASK SIZE BATCH CACHE."""

import sys
import time

import cv2
import torch
from ultralytics.cfg import get_cfg
from ultralytics.data import build_yolo_dataset
from ultralytics.data.utils import check_det_dataset

if __name__ == '__main__':
    yaml, task, size, batch_size, cache = sys.argv[1:]
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    data, settings = (
        check_det_dataset(yaml),
        get_cfg(overrides={'task': task, 'imgsz': int(size), 'cache': cache or False}),
    )
    dataset = build_yolo_dataset(settings, data['train'], int(batch_size), data, mode='train')
    loader = torch.utils.data.DataLoader(dataset, int(batch_size), shuffle=True, collate_fn=dataset.collate_fn)
    for _ in loader:
        pass
    started = time.process_time()
    photos = sum(len(batch['img']) for batch in loader)
    print((time.process_time() - started) / photos)
