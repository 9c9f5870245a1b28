# YOLO11n-OBB under the PGi-YOLO paper's recipe.
_base_ = ['pgi_yolo_obb_paper.py']

model = dict(backbone=dict(blocks=dict(_delete_=True)), neck=dict(finest_level=3, blocks=dict(_delete_=True)))
