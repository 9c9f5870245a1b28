# Any batch size, and any height and width that are multiples of 32.
_base_ = ['mmdeploy.py']

onnx_config = dict(
    dynamic_axes=dict(
        input={0: 'batch', 2: 'height', 3: 'width'},
        dets={0: 'batch', 1: 'candidates'},
        labels={0: 'batch', 1: 'candidates'},
    )
)
