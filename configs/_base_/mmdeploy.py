# What every export through mmdeploy shares. Its codebases are a closed list, so we borrow one and name our rewriters.
onnx_config = dict(
    type='onnx',
    opset_version=17,
    input_names=['input'],
    output_names=['dets', 'labels'],
    input_shape=None,  # a static graph takes the smallest square that holds the model's size and margin
)
codebase_config = dict(module=['maizedet.export.mmdeploy_rewriters'], post_processing=dict(pre_top_k=5000))
backend_config = dict(type='onnxruntime')
