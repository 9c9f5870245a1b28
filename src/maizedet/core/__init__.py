"""Geometry, images and results, shared by training and the board. Never imports torch."""
