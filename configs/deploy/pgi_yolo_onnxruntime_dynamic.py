# PGi-YOLO, or any other model with oriented boxes, for ONNX Runtime with a dynamic input shape.
_base_ = ['../_base_/mmdeploy_dynamic.py']

codebase_config = dict(type='mmrotate', task='RotatedDetection')
