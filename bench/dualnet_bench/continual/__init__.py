"""`dualnet bench run` and `experiment`: continual learning as the papers measure it."""
