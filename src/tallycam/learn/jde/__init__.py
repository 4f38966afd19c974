"""A small network that detects and embeds jointly, taught on one camera's footage. Only this folder imports PyTorch."""
