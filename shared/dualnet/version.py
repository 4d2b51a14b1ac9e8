"""The release of both dualnet and dualnet-client."""

__version__ = "0.2.0"
