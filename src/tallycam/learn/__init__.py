"""The models that users train. Only `jde` needs PyTorch."""
