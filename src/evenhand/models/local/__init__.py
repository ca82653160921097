"""This PyTorch engine runs `hf/` and `gguf/` models."""
