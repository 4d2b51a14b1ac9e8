"""An image classifier that runs as a service and never stops learning."""

from dualnet import _moved  # noqa: F401
from dualnet.client import Client
from dualnet.client.inputs import Sample
from dualnet.errors import DualnetError

__all__ = ["Client", "DualnetError", "Sample"]
