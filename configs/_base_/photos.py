# The data. Training fills in the classes, and carries a change of any variable here to the datasets.
data_root = None  # None is the generated sample
img_size = 640
padding = 0  # pixels on each side of a photo, in validation and prediction

train_pipeline = [
    dict(type='MosaicWarp', scale=0.5, shift=0.1, degrees=0.0, flip_horizontal=0.5, flip_vertical=0.5),
    dict(type='LightingJitter', hue=0.015, saturation=0.4, exposure=0.4, white_balance=0.2),
    dict(type='MotionBlur', prob=0.2, length=0.02),
    dict(type='PackPhoto'),
]
test_pipeline = [dict(type='LetterboxPhoto'), dict(type='PackPhoto')]

train_dataloader = dict(
    batch_size=8,
    sampler=dict(type='DefaultSampler', shuffle=True),
    batch_sampler=dict(type='MultiScaleBatchSampler', scales=[1.0]),
    collate_fn=dict(type='maizedet.stack_photos'),
    dataset=dict(
        type='PhotoDataset',
        data_root=data_root,
        split='train',
        img_size=img_size,
        pipeline=train_pipeline,
        cache_megabytes=1024,
    ),
)
val_dataloader = dict(
    batch_size=16,
    sampler=dict(type='DefaultSampler', shuffle=False),
    batch_sampler=dict(type='SameShapeBatchSampler'),
    collate_fn=dict(type='maizedet.stack_photos'),
    dataset=dict(
        type='PhotoDataset',
        data_root=data_root,
        split='val',
        img_size=img_size,
        padding=padding,
        pipeline=test_pipeline,
        cache_megabytes=256,
        test_mode=True,
    ),
)
# Without an img_size of its own, it takes the model's.
test_dataloader = dict(
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='PhotoDataset',
        data_root=data_root,
        split='test',
        pipeline=test_pipeline,
        cache_megabytes=0,
        test_mode=True,
    ),
)
