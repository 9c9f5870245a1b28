# PGi-YOLO's Table 1, row 1: YOLO11n-OBB.
_base_ = ['../baselines/yolo11_obb.py']
