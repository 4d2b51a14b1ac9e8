"""An RTSP camera."""

import errno

import av
from av.container import InputContainer

from dualnet.images.video import open_video
from dualnet_camera.address import Address
from dualnet_camera.feeds.relay import Relay, is_needed
from dualnet_camera.feeds.stream import OPEN_SECONDS, OPTIONS, PAUSE_SECONDS, SILENT, Stream
from dualnet_camera.tls import Trust, refusal_in

UDP_BUFFER_BYTES = 2**22


class RtspCamera(Stream):
    def __init__(self, address: Address, every: float, trust: Trust | None = None) -> None:
        super().__init__(address, every)
        self._address, self._trust = address, trust or Trust()

    def _read(self) -> str:
        try:
            return super()._read()
        except TimeoutError:
            return SILENT
        except OSError as error:
            if refusal := refusal_in(error):
                return self._trust.explain(refusal, *self._address.endpoint)
            return f"cannot be read: {error.strerror or 'It hangs up'}. Check the address."

    def _open(self) -> InputContainer:
        """TCP loses no packet, so it comes first. UDP would leave an encrypted connection."""
        try:
            return self._log_in({"rtsp_transport": "tcp"})
        except av.FFmpegError as error:
            is_refused = error.errno == errno.EPROTONOSUPPORT or isinstance(
                error, av.InvalidDataError
            )
            if self._address.is_secure or not is_refused:
                raise
        return self._log_in({"rtsp_transport": "udp", "buffer_size": str(UDP_BUFFER_BYTES)})

    def _log_in(self, options: dict[str, str]) -> InputContainer:
        address = self._address
        if not is_needed(address):
            return _opened(address.with_secrets(), options)
        context = self._trust.context(*address.endpoint) if address.is_secure else None
        relay = Relay(address, context)
        try:
            return _opened(relay.url, options | {"user_agent": relay.agent})
        except av.FFmpegError as error:
            raise relay.error or error from None


def _opened(url: str, options: dict[str, str]) -> InputContainer:
    options = OPTIONS | options | {"allowed_media_types": "video"}
    return open_video(url, options=options, timeout=(OPEN_SECONDS, PAUSE_SECONDS))
