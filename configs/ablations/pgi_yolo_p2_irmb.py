# PGi-YOLO's Table 1, row 6: P2 + iRMB.
_base_ = ['../baselines/yolo11_obb.py']

model = dict(backbone=dict(blocks=dict(attention='C2PSAiRMB')), neck=dict(finest_level=2))
