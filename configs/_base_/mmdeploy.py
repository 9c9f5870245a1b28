# What every export through mmdeploy shares. Its codebases are a closed list, so we borrow one and name our rewriters.
onnx_config = dict(
    type='onnx',
    opset_version=17,
    input_names=['input'],
    output_names=['dets', 'labels'],
    input_shape=None,  # a static graph takes the smallest square that holds the model's size and padding
)
# -1 keeps every candidate. A positive number keeps only so many of the best, and so can lose objects in a crowd.
codebase_config = dict(module=['maizedet.export.mmdeploy_rewriters'], post_processing=dict(pre_top_k=-1))
backend_config = dict(type='onnxruntime')
