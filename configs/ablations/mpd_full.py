# YOLOv11-MPD's Table 7: YOLOv11-MPD.
_base_ = ['../yolov11_mpd.py']
