"""Films of plain colours: the left half is the subject, and the right half flickers."""

import io
import itertools
import shutil

import av
import pytest
from PIL import Image

from tests.support import picture

LEFT = "0,0,0.5,1"
RATE = 10
_passers = itertools.cycle(["yellow", "blue", "grey", "red", "green"])


def scene(left, right=None):
    image = Image.new("RGB", (64, 32))
    for x, colour in ((0, left), (32, right or next(_passers))):
        image.paste(Image.open(io.BytesIO(picture(colour, 7000))), (x, 0))
    return image


def save_film(path, frames, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"qp": "0"} | options)
        stream.width, stream.height = frames[0].size
        stream.pix_fmt = "yuv444p"
        for frame in [*map(av.VideoFrame.from_image, frames), None]:
            container.mux(stream.encode(frame))
    return path


def save_sparse_film(path, colours):
    """It has a frame only at those seconds."""
    with av.open(path, "w") as file:
        width, height = scene("red").size
        stream = file.add_stream("libx264", RATE, {"qp": "0"}, width=width, height=height)
        stream.pix_fmt = "yuv444p"
        for seconds, colour in colours.items():
            frame = av.VideoFrame.from_image(scene(colour))
            frame.pts = round(seconds * RATE)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed.")
