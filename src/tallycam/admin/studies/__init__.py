"""The traffic studies that a site stores, with their videos and scenes."""
