# YOLO11n-OBB, the baseline of PGi-YOLO. `scale` is n, s or m. To swap a layer, name a registered block in `blocks`.
_base_ = ['../_base_/oriented.py']

model = dict(
    scale='n',
    backbone=dict(type='YOLO11Backbone', blocks=dict()),
    neck=dict(type='YOLO11Neck', finest_level=3, blocks=dict()),
)
