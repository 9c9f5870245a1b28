# What every run shares. Values left out here are derived from the settings and the data when a run starts.
default_scope = 'maizedet'

data_root = None  # None trains on the generated sample
exif_frame = None  # 'upright' or 'stored', for labels that do not say
label_format = None  # reads only that format, where a folder has several
img_size = 640
margin = 0  # pixels of padding on each side, in validation and prediction
precision = 'auto'  # or 'bfloat16', 'float32'

# ImageNet weights start a timm backbone, and teach on a small dataset. They download, unless files are named.
start = 'imagenet'  # --init sets it to 'model' or 'random'
backbone_file = None
teacher_file = None

# Whatever is set here wins over `paper_recipe`, and over its adaptation to short runs.
recipe = dict(adapt=True)

train_dataloader = dict(
    dataset=dict(type='PhotoDataset', cache_megabytes=1024),
    sampler=dict(type='SeededSampler'),
    batch_sampler=dict(type='MultiScaleBatchSampler'),
)
val_dataloader = dict(
    dataset=dict(
        type='PhotoDataset', cache_megabytes=256, pipeline=[dict(type='LetterboxPhoto'), dict(type='PackPhoto')]
    ),
    sampler=dict(type='DefaultSampler', shuffle=False),
    batch_sampler=dict(type='SameShapeBatchSampler'),
)
train_cfg = dict(by_epoch=True)
val_cfg = dict(type='AveragedValLoop')
val_evaluator = dict(type='DetectionMetric')
optim_wrapper = dict(type='SummingOptimWrapper', constructor='DecayGroupsConstructor', clip_grad=dict(max_norm=10.0))

default_hooks = dict(
    runtime_info=None,
    timer=None,
    param_scheduler=dict(type='ScheduleHook'),
    ema=dict(type='WeightAverageHook', decay=0.9999, ramp_steps=2000),
    logger=dict(type='ProgressHook'),
    checkpoint=dict(type='RunFolderHook'),
    preview=dict(type='BatchPreviewHook'),
)
visualizer = dict(type='Visualizer', vis_backends=[])
log_level = 'WARNING'
