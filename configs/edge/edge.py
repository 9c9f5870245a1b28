# What we recommend for upright boxes on a Raspberry Pi: an ImageNet backbone, a slim neck and YOLO11's head, all with
# ReLU so that it quantises well.
_base_ = ['../baselines/yolo11.py']

model = dict(
    backbone=dict(_delete_=True, type='TimmBackbone', name='mobilenetv4_conv_small.e2400_r224_in1k'),
    neck=dict(_delete_=True, type='EdgeNeck', widths=[64, 96, 128]),
    head=dict(activation='ReLU'),
)
default_hooks = dict(ema=dict(decay=0.98, ramp_steps=50))  # the usual average barely starts in so few steps
epochs = 80
batch_size = 16
augmentation = [
    dict(type='MosaicWarp', scale=0.3, shift=0.1, degrees=0.0, flip_horizontal=0.5, flip_vertical=0.5),
    dict(type='ColourJitter', hue=0.015, saturation=0.3, value=0.3),
]
