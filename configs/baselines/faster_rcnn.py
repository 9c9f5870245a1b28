# Faster R-CNN with ResNet-50 and an FPN, from MMDetection. Its anchors are half the usual size, for small targets.
_base_ = ['../_base_/baseline.py']

model = dict(
    _scope_='mmdet',
    type='FasterRCNN',
    data_preprocessor=dict(type='maizedet.PixelPreprocessor', move_labels=True),
    backbone=dict(type='maizedet.TimmBackbone', name='resnet50.a1_in1k'),
    neck=dict(type='FPN', in_channels=[256, 512, 1024, 2048], out_channels=256, num_outs=5),
    rpn_head=dict(
        type='RPNHead',
        in_channels=256,
        anchor_generator=dict(type='AnchorGenerator', scales=[4], ratios=[0.5, 1, 2], strides=[4, 8, 16, 32, 64]),
        loss_bbox=dict(type='L1Loss'),
    ),
    roi_head=dict(
        type='StandardRoIHead',
        bbox_roi_extractor=dict(
            type='SingleRoIExtractor',
            roi_layer=dict(type='RoIAlign', output_size=7, sampling_ratio=0, use_torchvision=True),
            out_channels=256,
            featmap_strides=[4, 8, 16, 32],
        ),
        bbox_head=dict(type='Shared2FCBBoxHead', num_classes=1, loss_bbox=dict(type='L1Loss')),
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(type='MaxIoUAssigner', pos_iou_thr=0.7, neg_iou_thr=0.3, min_pos_iou=0.1),
            sampler=dict(type='RandomSampler', num=256, pos_fraction=0.5, add_gt_as_proposals=False),
            allowed_border=-1,
            pos_weight=-1,
        ),
        rpn_proposal=dict(nms_pre=2000, max_per_img=512, nms=dict(type='nms', iou_threshold=0.7), min_bbox_size=0),
        rcnn=dict(
            assigner=dict(type='MaxIoUAssigner', pos_iou_thr=0.5, neg_iou_thr=0.5, match_low_quality=False),
            sampler=dict(type='RandomSampler', num=256, pos_fraction=0.25),
            pos_weight=-1,
        ),
    ),
    test_cfg=dict(
        rpn=dict(nms_pre=1000, max_per_img=512, nms=dict(type='nms', iou_threshold=0.7), min_bbox_size=0),
        rcnn=dict(score_thr=0.001, max_per_img=512, nms=dict(type='nms', iou_threshold=0.5)),
    ),
)
# The rest holds boxes, and stays in float32.
optim_wrapper = dict(
    autocast_modules=[
        'backbone',
        'neck',
        'rpn_head.rpn_conv',
        'roi_head.bbox_head.shared_fcs.0',
        'roi_head.bbox_head.shared_fcs.1',
    ]
)
