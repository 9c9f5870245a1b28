# The rows of YOLOv11-MPD's Table 3 that train here. The first model is the baseline.
seeds: [0, 1, 2]
models:
  YOLO11n: baselines/yolo11
  YOLOv11-MPD: yolov11_mpd
  Faster R-CNN: baselines/faster_rcnn
  SSD: baselines/ssd
  DEIMv2: baselines/deim
