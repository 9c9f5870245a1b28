# YOLO11n-OBB as Ultralytics trains it by default on `hit-uav`, with no accumulation: one size, and no rotation.
_base_ = ['../../configs/papers/yolo11_obb_paper.py']

train_pipeline = [dict(type='MosaicWarp', mosaic_off_epochs=4), dict(type='ColourJitter'), dict(type='PackPhoto')]
train_dataloader = dict(batch_size=8, batch_sampler=dict(scales=[1.0]))
train_cfg = dict(max_epochs=20)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=0.001429, weight_decay=0.0005), accumulative_counts=1
)
param_scheduler = [dict(type='YOLOScheduler', convert_to_iter_based=True)]
randomness = dict(seed=0)
