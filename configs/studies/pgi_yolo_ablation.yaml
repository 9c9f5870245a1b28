# PGi-YOLO's Table 1. The first model is the baseline.
seeds: [0, 1, 2]
models:
  YOLO11n-OBB: ablations/pgi_yolo_baseline
  P2: ablations/pgi_yolo_p2
  GSConv: ablations/pgi_yolo_gsconv
  iRMB: ablations/pgi_yolo_irmb
  P2 + GSConv: ablations/pgi_yolo_p2_gsconv
  P2 + iRMB: ablations/pgi_yolo_p2_irmb
  GSConv + iRMB: ablations/pgi_yolo_gsconv_irmb
  P2 + GSConv + iRMB: ablations/pgi_yolo_full
