# Faster R-CNN with ResNet-50 and an FPN, from MMDetection. Its anchors are half the usual size, for small targets.
_base_ = ['../_base_/recipe_baseline.py', '../_base_/runtime.py']

classes = ['rsj']  # training takes the classes from the data
model = dict(
    type='FasterRCNNBaseline',
    backbone=dict(type='TimmBackbone', name='resnet50.a1_in1k'),
    head=dict(num_classes=len(classes), coder=dict(type='UprightCoder')),
    anchor_scale=4,
    regions=256,
)
