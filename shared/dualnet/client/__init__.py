"""Talks to a running service. It does not load torch."""

from dualnet.client.batches import BATCH_BYTES, BATCH_IMAGES
from dualnet.client.client import DEFAULT_URL, Client

__all__ = ["BATCH_BYTES", "BATCH_IMAGES", "DEFAULT_URL", "Client"]
