"""Following animals through a video: tracklets, identities, when to detect, and smoothing."""
