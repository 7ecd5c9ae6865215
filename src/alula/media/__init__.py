"""Images and video."""
