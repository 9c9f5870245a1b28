# For other libraries' detectors: YOLO's augmentation, and AdamW with a gentler rate for an ImageNet backbone.
_base_ = ['photos.py', 'default_schedule.py', 'default_runtime.py']

train_pipeline = [
    dict(type='MosaicWarp', scale=0.5, shift=0.1, degrees=0.0, flip_horizontal=0.5, flip_vertical=0.0),
    dict(type='ColourJitter', hue=0.015, saturation=0.7, value=0.4),
    dict(type='PackPhoto'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_epochs=72)
optim_wrapper = dict(
    optimizer=dict(type='AdamW', lr=0.0004),
    paramwise_cfg=dict(backbone_lr_mult=0.25),
    accumulative_counts=1,
)
