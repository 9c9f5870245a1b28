# The default recipe's optimiser and schedule. Unless you set them, training fills in optimizer.lr,
# accumulative_counts and paramwise_cfg.backbone_lr_mult from the objects, the run's length and its initialisation.
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=200, val_interval=1)

optim_wrapper = dict(
    type='AutocastOptimWrapper',
    constructor='MergedGroupsConstructor',
    optimizer=dict(type='Muon', weight_decay=0.05),
    paramwise_cfg=dict(flat_decay_mult=0),
    clip_grad=dict(max_norm=10.0),
)
param_scheduler = [
    dict(type='WarmupLR', epochs=3, max_share=0.2, convert_to_iter_based=True),
    dict(type='LinearLR', start_factor=1.0, end_factor=0.01, convert_to_iter_based=True),
]
auto_scale_lr = dict(enable=False, base_batch_size=8)
