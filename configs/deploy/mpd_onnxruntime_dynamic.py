# YOLOv11-MPD, or any other model with axis-aligned boxes, for ONNX Runtime with a dynamic input shape.
_base_ = ['../_base_/mmdeploy_dynamic.py']

codebase_config = dict(type='mmdet', task='ObjectDetection')
