"""The models that users train. All but `jde` do without PyTorch."""
