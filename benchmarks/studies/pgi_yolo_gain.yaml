# PGi-YOLO against its baseline, at a size that a CPU can repeat.
seeds: [0, 1, 2]
img_size: 320
epochs: 16
batch_size: 8
cfg_options:
  train_cfg.val_interval: 2
models:
  YOLO11n-OBB: baselines/yolo11_obb
  PGi-YOLO: pgi_yolo_obb
