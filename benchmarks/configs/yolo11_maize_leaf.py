# YOLO11n as Ultralytics trains it by default on `maize-leaf`, with no accumulation.
_base_ = ['../../configs/papers/yolo11_paper.py']

img_size = 320
padding = 16  # as its validation has
train_dataloader = dict(batch_size=16)
train_cfg = dict(max_epochs=100)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=0.001429, weight_decay=0.0005), accumulative_counts=1
)
param_scheduler = [dict(type='YOLOScheduler', convert_to_iter_based=True)]
