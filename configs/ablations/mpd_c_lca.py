# YOLOv11-MPD's Table 6: C3k2_RFCAConv + LCA.
_base_ = ['mpd_c.py']

model = dict(backbone=dict(blocks=dict(stage4='LCAC3k2', stage5='LCAC3k2')))
