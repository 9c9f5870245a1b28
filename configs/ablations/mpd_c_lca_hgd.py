# YOLOv11-MPD's Table 6: C3k2_RFCAConv + LCA + HGD.
_base_ = ['mpd_c_lca.py']

model = dict(neck=dict(blocks=dict(top_down3='HGDC3k2')))
