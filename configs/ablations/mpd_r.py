# YOLOv11-MPD's Table 5: RFCAConv.
_base_ = ['../baselines/yolo11.py']

model = dict(
    backbone=dict(
        blocks=dict(down1='RFCAConv', down2='RFCAConv', down3='RFCAConv', down4='RFCAConv', down5='RFCAConv')
    ),
    neck=dict(blocks=dict(down4='RFCAConv', down5='RFCAConv')),
)
