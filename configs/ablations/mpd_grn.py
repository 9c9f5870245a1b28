# YOLOv11-MPD's Table 7: GRN-BiAttn.
_base_ = ['../baselines/yolo11.py']

model = dict(backbone=dict(blocks=dict(attention='GRNBiAttn')))
