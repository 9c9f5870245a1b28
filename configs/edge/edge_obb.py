# The edge model with oriented boxes.
_base_ = ['../_base_/oriented.py']

model = dict(
    backbone=dict(type='TimmBackbone', name='mobilenetv4_conv_small.e2400_r224_in1k'),
    neck=dict(type='EdgeNeck', widths=[64, 96, 128], detail_width=32),
    bbox_head=dict(activation='ReLU'),
)

train_dataloader = dict(batch_size=8)
train_cfg = dict(max_epochs=80)
auto_scale_lr = dict(base_batch_size=8)
