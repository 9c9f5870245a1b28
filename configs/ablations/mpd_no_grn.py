# YOLOv11-MPD's Table 7: MPD without GRN-BiAttn.
_base_ = ['../yolov11_mpd.py']

model = dict(backbone=dict(blocks=dict(attention='C2PSA')))
