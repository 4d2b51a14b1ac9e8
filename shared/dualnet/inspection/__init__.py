"""Finds defects by comparing an image's patches with those of good images."""
