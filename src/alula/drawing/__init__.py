"""Overlays, heatmap pictures and plots."""
