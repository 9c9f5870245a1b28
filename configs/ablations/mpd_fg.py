# YOLOv11-MPD's Table 5: FG.
_base_ = ['../baselines/yolo11.py']

model = dict(neck=dict(blocks=dict(down4='FGRFCAConv')))
