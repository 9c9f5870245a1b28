# PGi-YOLO's Table 1, row 7: GSConv + iRMB.
_base_ = ['../baselines/yolo11_obb.py']

model = dict(backbone=dict(blocks=dict(attention='C2PSAiRMB')), neck=dict(blocks=dict(down4='GSConv', down5='GSConv')))
