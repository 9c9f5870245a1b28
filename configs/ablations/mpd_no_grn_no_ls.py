# YOLOv11-MPD's Table 7: MPD without GRN-BiAttn and LSDECD.
_base_ = ['mpd_no_grn.py']

model = dict(bbox_head=dict(type='YOLO11Head'))
