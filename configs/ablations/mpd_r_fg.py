# YOLOv11-MPD's Table 5: RFCAConv + FG.
_base_ = ['mpd_r.py']

model = dict(neck=dict(blocks=dict(down4='FGRFCAConv')))
