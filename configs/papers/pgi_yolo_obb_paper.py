# PGi-YOLO under its paper's exact recipe, with YOLO11's defaults where the paper is silent.
# It is meant for thousands of photos, and nothing in it follows the data.
_base_ = ['../pgi_yolo_obb.py']

model = dict(
    distillation=None,
    bbox_head=dict(
        bbox_coder=dict(nearest_form=False),
        initial_distance=None,
        loss_cls=dict(loss_weight=0.5),
        loss_cls_aux=None,
        sample_box_towers=False,
    ),
)

train_pipeline = [
    dict(
        type='MosaicWarp',
        scale=0.5,
        shift=0.1,
        degrees=15.0,
        flip_horizontal=0.5,
        flip_vertical=0.5,
        mosaic_off_epochs=10,
    ),
    dict(type='ColourJitter', hue=0.015, saturation=0.7, value=0.4),
    dict(type='PackPhoto'),
]
train_dataloader = dict(
    batch_size=4,
    batch_sampler=dict(scales=[0.8, 1.0, 1.15, 1.25]),  # of img_size: 512, 640, 736 and 800
    dataset=dict(tile='off', pipeline=train_pipeline),
)

train_cfg = dict(max_epochs=150)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='SGD', lr=0.01, momentum=0.95, weight_decay=0.001, nesterov=True),
    paramwise_cfg=dict(backbone_lr_mult=1),
    nominal_batch_size=64,
    sum_gradients=True,
    warmup_epochs=3,
)
param_scheduler = [
    dict(
        type='YOLOScheduler',
        decay='cosine',
        final_factor=0.01,
        warmup_epochs=3,
        warmup_bias_lr=0.1,
        warmup_momentum=0.8,
        convert_to_iter_based=True,
    )
]
auto_scale_lr = dict(base_batch_size=4)
