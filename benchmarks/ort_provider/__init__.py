"""The provider for ONNX Runtime, beside opdock itself and ONNX Runtime's own provider."""
