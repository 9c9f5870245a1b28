# SSD from MMDetection, on ResNet-50, as the ImageNet weights of its original VGG-16 are on no hub. Its anchors follow
# the stride and not the image, so that any input shape serves.
_base_ = ['../_base_/baseline.py']

widths = [512, 1024, 2048, 512, 256]
model = dict(
    _scope_='mmdet',
    type='SingleStageDetector',
    data_preprocessor=dict(type='maizedet.PixelPreprocessor', move_labels=True),
    backbone=dict(type='maizedet.TimmBackbone', name='resnet50.a1_in1k', out_strides=[8, 16, 32]),
    neck=dict(
        type='SSDNeck',
        in_channels=widths[:3],
        out_channels=widths,
        level_strides=[2, 2],
        level_paddings=[1, 1],
        l2_norm_scale=None,
    ),
    bbox_head=dict(
        type='SSDHead',
        in_channels=widths,
        num_classes=1,
        anchor_generator=dict(
            type='AnchorGenerator',
            scales=[2.5, 3.5],
            ratios=[0.5, 1, 2],
            strides=[8, 16, 32, 64, 128],
            center_offset=0.5,
        ),
        bbox_coder=dict(type='DeltaXYWHBBoxCoder', target_stds=[0.1, 0.1, 0.2, 0.2]),
        init_cfg=dict(type='Normal', layer='Conv2d', std=0.001),
    ),
    train_cfg=dict(
        assigner=dict(type='MaxIoUAssigner', pos_iou_thr=0.5, neg_iou_thr=0.5, min_pos_iou=0, gt_max_assign_all=False),
        smoothl1_beta=1.0,
        neg_pos_ratio=3,
        allowed_border=-1,
        pos_weight=-1,
    ),
    test_cfg=dict(
        score_thr=0.001, nms_pre=1000, max_per_img=1000, min_bbox_size=0, nms=dict(type='nms', iou_threshold=0.5)
    ),
)
# The neck's maps shrink to one cell, where bfloat16 on a CPU gives gradients that are not finite.
optim_wrapper = dict(autocast_modules=['backbone'])
