"""Processes, threads and the hardware under them."""
