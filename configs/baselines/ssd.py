# SSD from MMDetection, on ResNet-50, as the ImageNet weights of its original VGG-16 are on no hub.
_base_ = ['../_base_/recipe_baseline.py', '../_base_/runtime.py']

classes = ['rsj']  # training takes the classes from the data
model = dict(
    type='SSDBaseline',
    backbone=dict(type='TimmBackbone', name='resnet50.a1_in1k'),
    head=dict(num_classes=len(classes), coder=dict(type='UprightCoder')),
)
