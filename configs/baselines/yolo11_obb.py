# YOLO11n-OBB: the baseline of PGi-YOLO, under the same recipe.
_base_ = ['../_base_/yolo11_obb.py', '../_base_/recipe_pgi_yolo.py', '../_base_/runtime.py']

classes = ['rsj']  # the paper's; training takes the classes from the data
model = dict(head=dict(num_classes=len(classes)))
