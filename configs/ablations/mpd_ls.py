# YOLOv11-MPD's Table 7: LSDECD.
_base_ = ['../baselines/yolo11.py']

model = dict(bbox_head=dict(type='LSDECDHead'))
