# The rows of PGi-YOLO's Table 2 that train here, and RTMDet-R. The first model is the baseline.
seeds: [0, 1, 2]
models:
  YOLO11n-OBB: baselines/yolo11_obb
  PGi-YOLO: pgi_yolo_obb
  YOLO11n: baselines/yolo11
  Faster R-CNN: baselines/faster_rcnn
  RT-DETR: baselines/rt_detr
  RTMDet-R: baselines/rtmdet_r
