# YOLOv11-MPD's Table 7: YOLO11n.
_base_ = ['../baselines/yolo11.py']
