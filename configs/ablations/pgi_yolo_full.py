# PGi-YOLO's Table 1, row 8: P2 + GSConv + iRMB.
_base_ = ['../pgi_yolo_obb.py']
