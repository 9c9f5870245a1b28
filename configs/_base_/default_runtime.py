# What every run shares.
default_scope = 'maizedet'

# 'imagenet' uses the pretrained weights that the model's parts name, and 'none' uses none. Anything else is a
# checkpoint or a zoo name to start from.
init = 'imagenet'
randomness = dict(seed=0)
env_cfg = dict(cudnn_benchmark=True)

val_cfg = dict(type='FusedValLoop')
test_cfg = dict(type='FusedTestLoop')
val_evaluator = dict(type='DetectionMetric')
test_evaluator = dict(type='DetectionMetric')

default_hooks = dict(
    init=dict(type='InitHook'),
    seed=dict(type='SeedHook'),
    batch_norm=dict(type='BatchNormWarmupHook'),
    ema=dict(type='WeightAverageHook', decay=0.9999, ramp_steps=2000),
    param_scheduler=dict(type='ParamSchedulerHook'),
    logger=dict(type='ProgressHook'),
    preview=dict(type='BatchPreviewHook'),
    checkpoint=dict(type='RunFolderHook'),
)
visualizer = dict(type='Visualizer', vis_backends=[])
