# YOLO11n with upright boxes: the baseline of YOLOv11-MPD, under the same recipe.
_base_ = ['../_base_/yolo11.py', '../_base_/recipe_mpd.py', '../_base_/runtime.py']

classes = ['Blight', 'Ear_rot', 'Stalk_rot']  # the paper's; training takes the classes from the data
model = dict(head=dict(num_classes=len(classes)))
