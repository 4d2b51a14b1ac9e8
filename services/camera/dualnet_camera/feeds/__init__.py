"""Live sources of frames. Each keeps only its last few."""
