"""Live sources of frames. Each keeps only its last few."""

from pathlib import Path

from dualnet_camera.address import Address
from dualnet_camera.feeds.feed import Feed
from dualnet_camera.feeds.folder import Folder
from dualnet_camera.feeds.rtsp import RtspCamera
from dualnet_camera.feeds.stream import Stream
from dualnet_camera.feeds.web import WebCamera
from dualnet_camera.tls import Trust


def feed_of(source: Address | Path, every: float, trust: Trust) -> Feed:
    if isinstance(source, Address):
        return (WebCamera if source.scheme.startswith("http") else RtspCamera)(source, every, trust)
    return (Folder if source.is_dir() or source.is_file() else Stream)(source, every)
