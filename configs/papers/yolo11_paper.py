# YOLO11n under the YOLOv11-MPD paper's recipe.
_base_ = ['yolov11_mpd_paper.py']

model = dict(
    backbone=dict(blocks=dict(_delete_=True)),
    neck=dict(blocks=dict(_delete_=True)),
    bbox_head=dict(type='YOLO11Head', sample_box_towers=False),
)
