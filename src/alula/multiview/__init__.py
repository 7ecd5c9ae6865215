"""Geometry of several cameras: calibration, clocks, matching and triangulation."""
