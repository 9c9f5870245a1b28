# RTMDet-R-tiny, from MMRotate. Its backbone's ImageNet weights are on no hub, so it starts at random, and takes a
# higher rate for longer.
_base_ = ['../_base_/baseline.py']

layers = dict(norm_cfg=dict(type='BN'), act_cfg=dict(type='SiLU'))
model = dict(
    _scope_='mmrotate',
    type='mmdet.RTMDet',
    use_syncbn=False,
    data_preprocessor=dict(type='maizedet.PixelPreprocessor', mean=0.45, std=0.226, move_labels=True),
    backbone=dict(type='mmdet.CSPNeXt', deepen_factor=0.167, widen_factor=0.375, **layers),
    neck=dict(type='mmdet.CSPNeXtPAFPN', in_channels=[96, 192, 384], out_channels=96, num_csp_blocks=1, **layers),
    bbox_head=dict(
        type='RotatedRTMDetSepBNHead',
        num_classes=1,
        in_channels=96,
        feat_channels=96,
        stacked_convs=2,
        pred_kernel_size=1,
        share_conv=True,
        exp_on_reg=False,
        with_objectness=False,
        scale_angle=False,
        angle_version='le90',
        anchor_generator=dict(type='mmdet.MlvlPointGenerator', offset=0, strides=[8, 16, 32]),
        bbox_coder=dict(type='DistanceAnglePointCoder', angle_version='le90'),
        loss_cls=dict(type='mmdet.QualityFocalLoss', use_sigmoid=True, beta=2.0),
        loss_bbox=dict(type='RotatedIoULoss', mode='linear', loss_weight=2.0),
        **layers,
    ),
    train_cfg=dict(
        assigner=dict(type='mmdet.DynamicSoftLabelAssigner', iou_calculator=dict(type='RBboxOverlaps2D'), topk=13),
        allowed_border=-1,
        pos_weight=-1,
    ),
    test_cfg=dict(
        score_thr=0.001,
        nms_pre=2000,
        max_per_img=1000,
        min_bbox_size=0,
        nms=dict(type='nms_rotated', iou_threshold=0.5),
    ),
)

train_dataloader = dict(dataset=dict(box_type='rbox'))
val_dataloader = dict(dataset=dict(box_type='rbox'))
test_dataloader = dict(dataset=dict(box_type='rbox'))

train_cfg = dict(max_epochs=150)
# The head holds boxes, and stays in float32.
optim_wrapper = dict(
    optimizer=dict(lr=0.002), paramwise_cfg=dict(backbone_lr_mult=1), autocast_modules=['backbone', 'neck']
)
