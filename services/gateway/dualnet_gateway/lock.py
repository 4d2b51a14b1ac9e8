"""Tells a new service when the gateways of the last one have let go of their ports."""

from filelock import BaseFileLock, FileLock

from dualnet.settings import StorageSettings


def gateway_lock(settings: StorageSettings, number: int = 0) -> BaseFileLock:
    """A gateway holds this for as long as its port, which can be a moment past its launcher."""
    return FileLock(settings.lock_of(f"gateway{number or ''}"), thread_local=False)
