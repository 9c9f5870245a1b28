# RT-DETR with ResNet-50, from transformers.
_base_ = ['../_base_/baseline.py']

model = dict(
    type='TransformersDetector',
    network='RT-DETR',
    backbone=dict(type='TimmBackbone', name='resnet50.a1_in1k', out_strides=[8, 16, 32]),
    settings=dict(num_queries=300),
)
optim_wrapper = dict(optimizer=dict(lr=0.0002))
