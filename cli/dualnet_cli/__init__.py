"""The `dualnet` command."""

import dualnet._moved  # noqa: F401
