"""Keeps each model that was pinned, so that an answer of that time can be had again."""

import json
import os
import shutil

from dualnet.errors import UnavailableError
from dualnet.files import atomic
from dualnet.files.checkpoints import Checkpoints
from dualnet.files.formats import MODEL_SETTINGS
from dualnet.files.model_folder import RECORD
from dualnet.recipe import Recipe
from dualnet.serving.model import ServedModel
from dualnet.settings import StorageSettings

KEPT = 100


def keep(model: ServedModel, settings: StorageSettings) -> None:
    """In a folder that is laid out as a model's is, less the backbone."""
    folder = settings.pins_dir / model.revision
    given = model.recipe.model_dump(
        mode="json", include=Recipe.model_fields.keys() - {"update_predictor"}
    )
    try:
        if not (folder / MODEL_SETTINGS).exists():
            Checkpoints(folder / "fast").save({"classifier": {"index": {"pin": model.state()}}})
            atomic.write_text(folder / RECORD, (settings.model_dir / RECORD).read_text())
            atomic.write_text(
                folder / MODEL_SETTINGS, json.dumps(given | {"stored_side": model.stored_side})
            )
        os.utime(folder)
        for old in sorted(settings.pins_dir.iterdir(), key=os.path.getmtime)[:-KEPT]:
            shutil.rmtree(old)
    except OSError as error:
        raise UnavailableError(f"Cannot write in {folder}: {error}") from error
