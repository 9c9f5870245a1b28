# DEIMv2 at its N size, from transformers, which has no first DEIM. MobileNetV4 stands in for its HGNetv2.
_base_ = ['../_base_/recipe_baseline.py', '../_base_/runtime.py']

classes = ['rsj']  # training takes the classes from the data
model = dict(
    type='DETRBaseline',
    network='DEIMv2',
    backbone=dict(type='TimmBackbone', name='mobilenetv4_conv_small.e2400_r224_in1k'),
    head=dict(num_classes=len(classes), coder=dict(type='UprightCoder')),
)
paper_recipe = dict(lr=0.0008)
