"""Decides which trained weights are served."""

from dualnet_fast.promotion.latest import LatestServing
from dualnet_fast.promotion.policy import Serving
from dualnet_fast.promotion.promoted import PromotedServing

__all__ = ["LatestServing", "PromotedServing", "Serving"]
