"""An image classifier that runs as a service and never stops learning."""

from dualnet.client import Client
from dualnet.errors import DualnetError
from dualnet.inputs import Sample

__all__ = ["Client", "DualnetError", "Sample"]
