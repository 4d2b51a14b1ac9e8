"""A stronger backbone than the served one, which never trains and sees each image once."""

import logging
import threading
import zlib
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.files.state_file import to_raw
from dualnet.images import PixelRange, to_pixels
from dualnet.model import pretrained
from dualnet.model.loading import load_pretrained
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware, within_memory
from dualnet.stores.images import ImageStore
from dualnet.stores.teacher import TeacherStore

log = logging.getLogger(__name__)


class Teacher:
    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        self._side, self._hardware = recipe.teacher_image_size, hardware
        folder = pretrained.locate(recipe.teacher)
        backbone = load_pretrained(recipe.teacher, self._side, folder).requires_grad_(False).eval()
        *_, last = backbone.parameters()
        colours = pretrained.normalization(folder)
        traits = to_raw(last) + ascii(colours).encode() * (colours != pretrained.IMAGENET)
        self.name = f"{recipe.teacher} {self._side} {zlib.crc32(traits):08x}"
        """It differs whenever the features would."""
        self._backbone = hardware.place(backbone)
        backbone.tune_for(hardware)
        self.batch = 2 if hardware.device.type == "cpu" else 2 * hardware.batch
        """Images to give it at once."""

    @torch.no_grad()
    def embed(self, files: Sequence[bytes], pixel_range: PixelRange | None = None) -> Tensor:
        """Features of unit length, in fp16."""
        pixels = torch.from_numpy(to_pixels(files, self._side, pixel_range))
        return F.normalize(within_memory(self._features, pixels)).nan_to_num().half().cpu()

    def _features(self, pixels: Tensor) -> Tensor:
        images = self._hardware.images(pixels)
        with self._hardware.autocast():
            return self._backbone.features(images)

    def look_at(
        self, ids: Sequence[str], store: TeacherStore, images: ImageStore, recipe: Recipe
    ) -> None:
        """Store the features of those samples that have none."""
        if samples := store.unseen(ids):
            features = self.embed(images.files([each.id for each in samples]), recipe.pixel_range)
            store.put({at: to_raw(each) for at, each in zip(samples, features, strict=True)})


class SharedTeacher:
    """All projects have the same one, so it is loaded once and stays."""

    def __init__(self) -> None:
        self._teacher: Teacher | None = None
        self._loading = threading.Lock()

    def load(self, recipe: Recipe, hardware: Hardware) -> Teacher:
        with self._loading:
            if not self._teacher:
                self._teacher = Teacher(recipe, hardware)
                log.info("Loaded the teacher %s", recipe.teacher)
            return self._teacher

    def drop(self) -> None:
        self._teacher = None
