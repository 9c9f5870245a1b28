# YOLOv11-MPD: YOLO11n with RFCAConv throughout, three small add-ons, binary attention and a shared head.
_base_ = ['baselines/yolo11.py']

model = dict(
    backbone=dict(
        blocks=dict(
            down1='RFCAConv',
            down2='RFCAConv',
            stage2='C3k2RFCAConv',
            down3='RFCAConv',
            stage3='C3k2RFCAConv',
            down4='RFCAConv',
            stage4='LCAC3k2',
            down5='RFCAConv',
            stage5='LCAC3k2',
            attention=dict(type='GRNBiAttn', binary=True),
        )
    ),
    neck=dict(
        blocks=dict(
            top_down4='C3k2RFCAConv',
            top_down3='HGDC3k2',
            down4='FGRFCAConv',
            bottom_up4='C3k2RFCAConv',
            down5='RFCAConv',
            bottom_up5='C3k2RFCAConv',
        )
    ),
    bbox_head=dict(type='LSDECDHead'),
)
