# The same with oriented boxes, and with augmentation for stems, which are small and stand the right way up.
_base_ = ['axis_aligned.py']

model = dict(
    bbox_head=dict(
        bbox_coder=dict(type='OrientedCoder', nearest_form=True),
        loss_bbox=dict(type='ProbIoULoss'),
        loss_angle=dict(type='AngleLoss', loss_weight=1.0),
    ),
    test_cfg=dict(nms=dict(iou_threshold=0.5)),
)

train_pipeline = [
    dict(type='MosaicWarp', scale=0.35, shift=0.1, degrees=5.0, flip_horizontal=0.5, flip_vertical=0.0),
    dict(type='LightingJitter', hue=0.015, saturation=0.4, exposure=0.4, white_balance=0.2),
    dict(type='MotionBlur', prob=0.2, length=0.02),
    dict(type='PackPhoto'),
]
train_dataloader = dict(batch_size=4, dataset=dict(box_type='rbox', pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(box_type='rbox'))
test_dataloader = dict(dataset=dict(box_type='rbox'))

train_cfg = dict(max_epochs=150)
auto_scale_lr = dict(base_batch_size=4)
randomness = dict(seed=42)
