"""The `dualnet` command."""
