"""The fast learner: it learns from labels and replay, and answers predictions."""

import dualnet._moved  # noqa: F401
