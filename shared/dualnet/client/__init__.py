"""Talks to a running service. It does not load torch."""

from dualnet.client.client import DEFAULT_URL, Client

__all__ = ["DEFAULT_URL", "Client"]
