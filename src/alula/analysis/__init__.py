"""Measurements of behaviour."""
