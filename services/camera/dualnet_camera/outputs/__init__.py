"""Where changes of state go."""
