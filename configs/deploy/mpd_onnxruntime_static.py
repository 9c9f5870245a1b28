# YOLOv11-MPD, or any other model with axis-aligned boxes, for ONNX Runtime with a static input shape.
_base_ = ['../_base_/mmdeploy.py']

codebase_config = dict(type='mmdet', task='ObjectDetection')
