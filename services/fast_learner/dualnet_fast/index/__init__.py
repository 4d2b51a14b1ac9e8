"""Keeps the served model in step with the labels."""
