# PGi-YOLO's Table 1, row 5: P2 + GSConv.
_base_ = ['../baselines/yolo11_obb.py']

model = dict(neck=dict(finest_level=2, blocks=dict(down3='GSConv', down4='GSConv', down5='GSConv')))
