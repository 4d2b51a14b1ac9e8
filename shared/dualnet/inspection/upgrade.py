"""Brings an inspector's state of format 3 up to today's."""

from typing import Any

import torch

from dualnet.inspection.bank import WORST, Bank, Excerpt, Photo, repeated
from dualnet.inspection.fit import fit
from dualnet.runtime.hardware import Hardware

MOST_GOOD = 200


def upgraded(state: dict[str, Any], hardware: Hardware) -> dict[str, Any]:
    """Its photos keep their patches, and the thresholds are fitted to those again.

    Its images were small JPEG copies, and it has no patches at random.
    """
    if "examined" in state["bank"]:
        return state
    listed, photos, row, patch = state["bank"]["photos"], {}, 0, 0
    good = sorted((it for it in listed if it[3] is not None), key=lambda it: (-it[7], -it[6]))
    retired = {id for id, *_ in good[MOST_GOOD:]}
    for at, (id, image, label, shard, _, _, row_count, patch_count) in enumerate(listed):
        wholes, rows, _, worst = state["bank"]["tensors"]
        rows, worst = (
            rows[row : (row := row + row_count)],
            worst[patch : (patch := patch + patch_count)],
        )
        photos[id] = Photo(image, label, shard is not None, id, 0, None)
        if len(patches := torch.cat([worst, rows])) and id not in retired:
            own = Excerpt(
                wholes[at].clone(), repeated(patches, WORST), torch.ones(WORST), rows[:0].clone()
            )
            others = own._replace(worst=rows.clone()) if row_count else None
            photos[id] = photos[id]._replace(excerpt=own, varied=others)
    bank = Bank(hardware, photos)
    fitted = state["fit"] and fit(bank)
    view = [*state["view"], True][:3]
    return state | {"view": view, "bank": bank.state(), "fit": fitted and fitted.state()}
