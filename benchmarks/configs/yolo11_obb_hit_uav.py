# YOLO11n-OBB as Ultralytics trains it by default on `hit-uav`, with no accumulation: one size, and no rotation.
_base_ = ['../../configs/_base_/yolo11_obb.py', '../../configs/_base_/recipe_mpd.py', '../../configs/_base_/runtime.py']

classes = ['Bicycle', 'Car', 'Person']
model = dict(head=dict(num_classes=len(classes)))
img_size, epochs, batch_size = 640, 20, 8
recipe = dict(adapt=False, optimizer='AdamW', lr=0.001429, momentum=0.9, nominal_batch=8, mosaic_off_epochs=4)
