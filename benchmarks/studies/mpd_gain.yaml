# YOLOv11-MPD against its baseline, at a size that a CPU can repeat.
seeds: [0, 1, 2]
img_size: 192
epochs: 60
batch_size: 16
cfg_options:
  train_cfg.val_interval: 4
models:
  YOLO11n: baselines/yolo11
  YOLOv11-MPD: yolov11_mpd
