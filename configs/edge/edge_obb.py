# The edge model with oriented boxes.
_base_ = ['../baselines/yolo11_obb.py']

model = dict(
    backbone=dict(_delete_=True, type='TimmBackbone', name='mobilenetv4_conv_small.e2400_r224_in1k'),
    neck=dict(_delete_=True, type='EdgeNeck', widths=[64, 96, 128]),
    head=dict(activation='ReLU'),
)
epochs = 80
batch_size = 8
