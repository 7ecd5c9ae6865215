"""Rendered birds with exact truth."""
