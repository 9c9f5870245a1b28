# PGi-YOLO, or any other model with oriented boxes, for ONNX Runtime with a static input shape.
_base_ = ['../_base_/mmdeploy.py']

codebase_config = dict(type='mmrotate', task='RotatedDetection')
