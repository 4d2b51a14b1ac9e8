"""The `dualnet bench` commands."""
