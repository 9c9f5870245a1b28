# YOLO11n as Ultralytics trains it by default on `maize-leaf`, with no accumulation.
_base_ = ['../../configs/baselines/yolo11.py']

img_size, epochs, batch_size = 320, 100, 16
margin = 16  # as its validation has
recipe = dict(adapt=False, optimizer='AdamW', lr=0.001429, momentum=0.9, nominal_batch=16, mosaic_off_epochs=10)
