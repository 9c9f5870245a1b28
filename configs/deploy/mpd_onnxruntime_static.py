# YOLOv11-MPD, or any other model with upright boxes, for ONNX Runtime with a static input shape.
_base_ = ['../_base_/mmdeploy.py']

codebase_config = dict(type='mmdet', task='ObjectDetection')
