"""Detect, estimate and track, on one image or on many files."""
