# PGi-YOLO: YOLO11n-OBB with a stride-4 level, GSConv and C2PSA-iRMB.
_base_ = ['baselines/yolo11_obb.py']

model = dict(
    backbone=dict(blocks=dict(attention='C2PSAiRMB')),
    neck=dict(finest_level=2, blocks=dict(down3='GSConv', down4='GSConv', down5='GSConv')),
)
