"""The newest whole image in a folder that files arrive in, or in one file that is overwritten."""

import logging
import time
from collections import OrderedDict
from pathlib import Path

from dualnet.errors import InputError
from dualnet.names import digest_of, printable
from dualnet.sources.files import LARGEST_FILE
from dualnet_camera.feeds.arrivals import Arrivals, Listed, Rank
from dualnet_camera.feeds.feed import Feed
from dualnet_camera.feeds.still import Decode, Still, decoder_of

SETTLE_SECONDS = 0.1
SHARE_OF_TIME = 0.2
"""At most, for listing a folder of very many files."""
CANDIDATES = 4
REMEMBERED = 10_000
COMPLAINT_SECONDS = 10
UNFILLED = bytes(64)

log = logging.getLogger(__name__)


class Folder(Feed):
    """A file is whole if it has stayed the same for a moment, and decodes to its end."""

    def __init__(self, place: Path, every: float) -> None:
        super().__init__(every)
        self._place, self._arrivals = place, Arrivals(place)
        self._passed_over: dict[Listed, tuple[float, str] | None] = {}
        self._digests: OrderedDict[str, str] = OrderedDict()
        """Of the last picture that was shown under each path."""
        self._read_to: Rank | None = None
        self._shown: Decode | None = None

    def run(self) -> None:
        while True:
            start = time.thread_time()
            self.poll()
            time.sleep((time.thread_time() - start) / SHARE_OF_TIME)

    def poll(self) -> None:
        try:
            listed = self._arrivals.newest(CANDIDATES)
        except OSError as error:
            self.fail(f"{self._place} cannot be read: {error.strerror}.")
            time.sleep(SETTLE_SECONDS)
            return
        time.sleep(SETTLE_SECONDS)
        self._passed_over = {each: it for each, it in self._passed_over.items() if each in listed}
        fresh = [each for each in listed if not self._read_to or each.rank > self._read_to]
        for file in fresh:
            if file.is_unchanged and self._show(file):
                self._read_to = file.rank
                break
        if self._shown:
            self.put(Still(time.monotonic(), self._shown))

    def _show(self, file: Listed) -> bool:
        if file not in self._passed_over:
            try:
                data = _read(file)
                if self._digests.get(file.path) == (digest := digest_of(data)):
                    self._passed_over[file] = None  # It was only touched.
                    return False
                self._shown, self._digests[file.path] = decoder_of(data), digest
            except (InputError, OSError) as error:
                self._passed_over[file] = time.monotonic() + COMPLAINT_SECONDS, str(error)
            else:
                if len(self._digests) > REMEMBERED:
                    self._digests.popitem(last=False)
                return True
        if (complaint := self._passed_over[file]) and time.monotonic() > complaint[0]:
            log.warning("Passed over %s. %s", printable(file.path), complaint[1])
            self._passed_over[file] = None
        return False


def _read(file: Listed) -> bytes:
    if file.size > LARGEST_FILE:
        raise InputError("It is too large for an image.")
    data = Path(file.path).read_bytes()
    # A copy over the network sets the size first, and a JPEG decoder takes zeros for a picture.
    is_jpeg, filled = data.startswith(b"\xff\xd8"), data.rstrip(b"\0")
    if is_jpeg and data.endswith(UNFILLED) and not filled.endswith(b"\xff\xd9"):
        raise InputError("The image is cut short.")
    return data
