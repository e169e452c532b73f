"""Where samples lie: an image's axes, the output grid, its blocks, and patches."""
