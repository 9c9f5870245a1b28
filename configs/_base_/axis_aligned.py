# What our detectors share: YOLO11's head, and the default recipe's losses. Training fills in bbox_head.num_classes from
# the data, and distillation.loss_weight from the run's length.
_base_ = ['photos.py', 'default_schedule.py', 'default_runtime.py']

model = dict(
    type='YOLODetector',
    data_preprocessor=dict(type='PixelPreprocessor'),
    bbox_head=dict(
        type='YOLO11Head',
        bbox_coder=dict(type='AxisAlignedCoder'),
        initial_distance=1.5,
        loss_cls=dict(type='SoftLabelBCELoss', loss_weight=2.0),
        loss_cls_aux=dict(type='SmoothedCrossEntropyLoss', loss_weight=4.0),
        loss_bbox=dict(type='CIoULoss', loss_weight=7.5),
        loss_dfl=dict(type='DistributionFocalLoss', loss_weight=1.5),
    ),
    distillation=dict(type='FeatureDistillation', teacher='efficientnet_b0.ra_in1k'),
    train_cfg=dict(assigner=dict(type='BatchTaskAlignedAssigner', topk=10, alpha=0.5, beta=6.0)),
    test_cfg=dict(nms=dict(iou_threshold=0.7)),
)
default_hooks = dict(distillation=dict(type='DistillationFadeHook', end=0.5))
