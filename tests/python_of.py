"""Prints the path of conda-forge's Python of the given version, for the Makefile."""

import sys

from dualnet_cli.launch import conda_forge

print(conda_forge.install(f"python={sys.argv[1]}") / "python")
