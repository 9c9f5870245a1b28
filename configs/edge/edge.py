# What we recommend for axis-aligned boxes on a Raspberry Pi: an ImageNet backbone, a slim neck and YOLO11's head, all
# with ReLU so that it quantises well.
_base_ = ['../_base_/axis_aligned.py']

model = dict(
    backbone=dict(type='TimmBackbone', name='mobilenetv4_conv_small.e2400_r224_in1k'),
    neck=dict(type='EdgeNeck', widths=[64, 96, 128], detail_width=32),
    bbox_head=dict(activation='ReLU'),
)

train_pipeline = [
    dict(type='MosaicWarp', scale=0.5, shift=0.1, degrees=0.0, flip_horizontal=0.5, flip_vertical=0.5),
    dict(type='LightingJitter', hue=0.015, saturation=0.3, exposure=0.4, white_balance=0.2),
    dict(type='MotionBlur', prob=0.2, length=0.02),
    dict(type='PackPhoto'),
]
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_epochs=80)
auto_scale_lr = dict(base_batch_size=8)
default_hooks = dict(ema=dict(decay=0.98, ramp_steps=50))  # the usual average barely starts in so few steps
