"""Supervised steps, which only ever make candidates."""
