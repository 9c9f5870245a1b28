"""Exports and times Ultralytics as a black box. Runs in the peer's own environment.

peer_predict.py export NETWORK FOLDER HEIGHT WIDTH DATA_YAML    its exports, by default and at its faster settings
peer_predict.py time THREADS                                    for each line [model, sources], a line of milliseconds
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnxruntime import quantization
from ultralytics import YOLO


class Noise(quantization.CalibrationDataReader):
    def __init__(self, shape: list[int]) -> None:
        self.feeds = iter([{'images': np.random.default_rng(0).random((1, 3, *shape), np.float32)}])

    def get_next(self) -> Any:
        return next(self.feeds, None)


def export(network: str, folder: Path, shape: list[int], data: str) -> None:
    """With three classes and random weights: it finds nothing, and so spends no time on NMS."""
    description = folder / f'{network}.yaml'
    description.write_text(json.dumps({**YOLO(f'{network}.yaml').model.yaml, 'nc': 3}), encoding='utf-8')
    settings = {
        'default': {},
        'rectangular': {'imgsz': shape},
        'own-int8': {'imgsz': shape, 'int8': True, 'data': data},
    }
    for name, options in settings.items():
        Path(YOLO(description).export(format='onnx', **options)).replace(folder / f'{name}.onnx')  # type: ignore[arg-type]
    export_openvino(folder, shape)
    files = folder / 'rectangular.onnx', folder / 'blanket-int8.onnx'
    quantization.quantize_static(*files, Noise(shape), activation_type=quantization.QuantType.QUInt8)


def export_openvino(folder: Path, shape: list[int]) -> None:
    """From its ONNX file, as its own exporter needs ``torch.jit.trace``, which today's torch lacks."""
    import nncf
    import openvino

    source = folder / 'rectangular.onnx'
    metadata = onnxruntime.InferenceSession(source).get_modelmeta().custom_metadata_map
    model = openvino.convert_model(source)
    quantised = nncf.quantize(model, nncf.Dataset([Noise(shape).get_next()]))
    for name, form in {'openvino': model, 'openvino-int8': quantised}.items():
        openvino.save_model(form, folder / f'{name}_openvino_model' / 'model.xml')
        (folder / f'{name}_openvino_model' / 'metadata.yaml').write_text(json.dumps(metadata), encoding='utf-8')


def serve_timings(threads: int) -> None:
    session, models = onnxruntime.InferenceSession, {}

    def with_threads(model: str, sess_options: Any = None, **options: Any) -> Any:
        sess_options = sess_options or onnxruntime.SessionOptions()
        sess_options.intra_op_num_threads = threads
        return session(model, sess_options, **options)

    onnxruntime.InferenceSession = with_threads
    for line in sys.stdin:
        path, photos = json.loads(line)
        if path not in models:
            models[path] = YOLO(path)
            models[path](photos[0], verbose=False)
            torch.set_num_threads(1)  # its few tensor operations are quicker without a second pool of threads
        milliseconds = []
        for photo in photos:
            started = time.perf_counter()
            models[path](photo, verbose=False)
            milliseconds.append(1000 * (time.perf_counter() - started))
        print('milliseconds', json.dumps(milliseconds), flush=True)


if __name__ == '__main__':
    if sys.argv[1] == 'export':
        export(sys.argv[2], Path(sys.argv[3]), [int(sys.argv[4]), int(sys.argv[5])], sys.argv[6])
    else:
        serve_timings(int(sys.argv[2]))
