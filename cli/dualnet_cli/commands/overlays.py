"""Draws an inspector's heat map and box on the image that it is about."""

import base64
import io
import posixpath
import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from dualnet.errors import InputError
from dualnet.images import decode, within
from dualnet.schemas import Defect

SIDE = 1024
LONGEST_STEM = 50


def overlay(image: bytes, defect: Defect) -> Image.Image:
    picture = decode(image, within(SIDE)).image
    if defect.heatmap:
        heat = Image.open(io.BytesIO(base64.b64decode(defect.heatmap))).convert("RGBA")
        heat = heat.resize(picture.size, Image.Resampling.BILINEAR)
        picture.paste(heat, mask=heat)
    if defect.box and defect.verdict != "pass":
        corners = np.multiply(defect.box, 2 * picture.size).tolist()
        ImageDraw.Draw(picture).rectangle(corners, outline="cyan", width=2)
    return picture


def write_overlay(folder: Path, name: str, image: bytes, defect: Defect) -> None:
    """Under a file name that replaces nothing, and leads nowhere else."""
    plain = re.sub(r"[^\w-]+", "_", posixpath.splitext(name)[0]).strip("_")
    stem = f"{defect.verdict}-{plain[-LONGEST_STEM:]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path, copies = folder / f"{stem}.jpg", 1
        while path.exists():
            path = folder / f"{stem}-{(copies := copies + 1)}.jpg"
        overlay(image, defect).save(path, quality=90)
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}") from error
