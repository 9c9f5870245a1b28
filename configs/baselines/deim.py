# DEIMv2 at its N size, from transformers, which has no first DEIM. MobileNetV4 stands in for its HGNetv2.
_base_ = ['../_base_/baseline.py']

model = dict(
    type='TransformersDetector',
    network='DEIMv2',
    backbone=dict(type='TimmBackbone', name='mobilenetv4_conv_small.e2400_r224_in1k', out_strides=[16, 32]),
    settings=dict(
        num_queries=300,
        encoder_hidden_dim=128,
        d_model=128,
        decoder_in_channels=[128, 128],
        encoder_ffn_dim=512,
        decoder_ffn_dim=512,
        hidden_expansion=0.34,
        depth_mult=0.5,
        decoder_layers=3,
        decoder_n_points=[6, 6],
        encode_proj_layers=[1],
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.0008))
