"""How well the served model does, and what to label or check next."""
