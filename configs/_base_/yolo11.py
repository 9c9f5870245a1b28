# YOLO11 with upright boxes. `scale` is n, s or m. To swap a layer, name another registered block in `blocks`.
model = dict(
    type='YOLODetector',
    scale='n',
    backbone=dict(type='YOLO11Backbone', blocks=dict()),
    neck=dict(type='YOLO11Neck', finest_level=3, blocks=dict()),
    head=dict(
        type='YOLO11Head',
        coder=dict(type='UprightCoder'),
        assigner=dict(type='TaskAlignedAssigner', topk=10, alpha=0.5, beta=6.0, grow_small_targets=True),
        class_loss_weight=0.5,
        loss_box=dict(type='CIoULoss', loss_weight=7.5),
        loss_dfl=dict(type='DistributionFocalLoss', loss_weight=1.5),
    ),
)
