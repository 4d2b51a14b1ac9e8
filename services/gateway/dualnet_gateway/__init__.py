"""The HTTP gateway: it decodes, validates, stores and answers, and holds no state."""

import dualnet._moved  # noqa: F401
