# PGi-YOLO's Table 1, row 2: P2.
_base_ = ['../baselines/yolo11_obb.py']

model = dict(neck=dict(finest_level=2))
