"""Installs programs from conda-forge into the user's cache, with no root and no conda."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
import rattler
from filelock import FileLock

from dualnet.errors import SetupError

log = logging.getLogger(__name__)


def install(package: str) -> Path:
    """Return the folder of the package's programs. Only the first call needs the network."""
    cache = platformdirs.user_cache_path("dualnet", ensure_exists=True)
    prefix = cache / package
    with FileLock(cache / f"{package}.lock"):
        if not (done := prefix / "installed").exists():
            log.info("Installing %s into %s", package, prefix)
            try:
                with ThreadPoolExecutor(1) as thread:  # The caller's may already run an event loop.
                    thread.submit(asyncio.run, _install(package, prefix)).result()
            except Exception as error:  # Rattler's errors share no base class.
                raise SetupError(
                    f"Cannot get {package} from conda-forge. Check the network."
                ) from error
            done.touch()
    return prefix / "bin"


async def _install(package: str, prefix: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [package], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)
