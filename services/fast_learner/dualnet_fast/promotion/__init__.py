"""Decides which trained weights are served."""
