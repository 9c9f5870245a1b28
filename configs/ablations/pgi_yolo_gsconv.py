# PGi-YOLO's Table 1, row 3: GSConv.
_base_ = ['../baselines/yolo11_obb.py']

model = dict(neck=dict(blocks=dict(down4='GSConv', down5='GSConv')))
