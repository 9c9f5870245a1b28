"""Runs Ultralytics' trackers as a black box. Runs in Ultralytics' own environment, on one thread.

peer_track.py events MODEL TASK TRACKER FOLDER OUT   one event for each track, at its first frame
peer_track.py time MODEL TASK TRACKER VIDEO          prints the CPU seconds of tracking the video
peer_track.py export SIZE OUT                        YOLO11n with one class and random weights

TRACKER is one of its tracker files, or ``default``.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import cv2
import onnxruntime
import torch
from ultralytics import YOLO


def opened(model: str, task: str, tracker: str) -> tuple[Any, dict[str, Any]]:
    session = onnxruntime.InferenceSession

    def on_one_thread(path: str, sess_options: Any = None, **options: Any) -> Any:
        sess_options = sess_options or onnxruntime.SessionOptions()
        sess_options.intra_op_num_threads = 1
        return session(path, sess_options, **options)

    onnxruntime.InferenceSession = on_one_thread
    return YOLO(model, task=task), {'verbose': False} | ({} if tracker == 'default' else {'tracker': tracker})


def write_events(model: Any, options: dict[str, Any], folder: Path, out: Path) -> None:
    events: dict[int, str] = {}
    for path in sorted(folder.iterdir()):
        boxes = model.track(cv2.imread(str(path)), persist=True, **options)[0].boxes
        for number, box in zip(boxes.id.tolist(), boxes.xywh.tolist(), strict=True) if boxes.is_track else ():
            events.setdefault(number, json.dumps({'image': path.name, 'pixel': box[:2]}) + '\n')
    out.write_text(''.join(events.values()), encoding='utf-8')


def cpu_seconds(model: Any, options: dict[str, Any], video: str) -> float:
    next(model.track(video, stream=True, **options))  # loading is not timed
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    started = time.process_time()
    for _ in model.track(video, stream=True, **options):
        pass
    return time.process_time() - started


def export(size: int, out: Path) -> None:
    description = out.with_name('yolo11n.yaml')
    description.write_text(json.dumps({**YOLO('yolo11n.yaml').model.yaml, 'nc': 1}), encoding='utf-8')
    Path(YOLO(description).export(format='onnx', imgsz=size)).replace(out)  # type: ignore[arg-type]


if __name__ == '__main__':
    job, *words = sys.argv[1:]
    if job == 'export':
        export(int(words[0]), Path(words[1]))
    elif job == 'events':
        write_events(*opened(*words[:3]), Path(words[3]), Path(words[4]))
    else:
        print(cpu_seconds(*opened(*words[:3]), words[3]))
