# YOLO11n, the baseline of YOLOv11-MPD. `scale` is n, s or m. To swap a layer, name a registered block in `blocks`.
_base_ = ['../_base_/axis_aligned.py']

model = dict(
    scale='n',
    backbone=dict(type='YOLO11Backbone', blocks=dict()),
    neck=dict(type='YOLO11Neck', finest_level=3, blocks=dict()),
)
