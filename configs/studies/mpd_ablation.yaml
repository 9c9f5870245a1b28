# YOLOv11-MPD's Tables 5 to 7. The first model is the baseline.
seeds: [0, 1, 2]
models:
  YOLO11n: ablations/mpd_baseline
  RFCAConv: ablations/mpd_r
  FG: ablations/mpd_fg
  RFCAConv + FG: ablations/mpd_r_fg
  C3k2_RFCAConv: ablations/mpd_c
  C3k2_RFCAConv + LCA: ablations/mpd_c_lca
  C3k2_RFCAConv + HGD: ablations/mpd_c_hgd
  C3k2_RFCAConv + LCA + HGD: ablations/mpd_c_lca_hgd
  GRN-BiAttn: ablations/mpd_grn
  LSDECD: ablations/mpd_ls
  MPD without GRN-BiAttn and LSDECD: ablations/mpd_no_grn_no_ls
  MPD without GRN-BiAttn: ablations/mpd_no_grn
  YOLOv11-MPD: ablations/mpd_full
