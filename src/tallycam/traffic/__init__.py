"""Traffic studies: from tracks and a scene to counts."""
