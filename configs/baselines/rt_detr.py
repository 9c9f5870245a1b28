# RT-DETR with ResNet-50, from transformers.
_base_ = ['../_base_/recipe_baseline.py', '../_base_/runtime.py']

classes = ['rsj']  # training takes the classes from the data
model = dict(
    type='DETRBaseline',
    network='RT-DETR',
    backbone=dict(type='TimmBackbone', name='resnet50.a1_in1k'),
    head=dict(num_classes=len(classes), coder=dict(type='UprightCoder')),
)
paper_recipe = dict(lr=0.0002)
