# YOLO11 with oriented boxes.
_base_ = ['yolo11.py']

model = dict(
    head=dict(
        coder=dict(type='OrientedCoder', long_side_targets=True, turned_distances=True),
        loss_box=dict(type='ProbIoULoss', variance_floor=0.01),
        loss_angle=dict(type='AngleLoss', loss_weight=1.0),
    )
)
