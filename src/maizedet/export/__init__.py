"""From a checkpoint to an ONNX file: tracing, INT8, mmdeploy, and the checks that each must pass."""
