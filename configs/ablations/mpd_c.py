# YOLOv11-MPD's Table 6: C3k2_RFCAConv.
_base_ = ['../baselines/yolo11.py']

model = dict(
    backbone=dict(
        blocks=dict(stage2='C3k2RFCAConv', stage3='C3k2RFCAConv', stage4='C3k2RFCAConv', stage5='C3k2RFCAConv')
    ),
    neck=dict(
        blocks=dict(
            top_down4='C3k2RFCAConv', top_down3='C3k2RFCAConv', bottom_up4='C3k2RFCAConv', bottom_up5='C3k2RFCAConv'
        )
    ),
)
