"""The part of an image that counts, and the detail in which it is inspected."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from dualnet.schemas.cameras import Box

WHOLE: Box = 0, 0, 1, 1
LEAST_REGION = 0.02
INSPECTED_SIDE, LARGEST_INSPECTED_SIDE = 392, 2048


def split_numbers(value: object) -> object:
    """Split the text that a flag or a variable gives for a list of numbers."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _a_region(box: Box) -> Box:
    left, top, right, bottom = box
    if not all(0 <= it <= 1 for it in box) or min(right - left, bottom - top) < LEAST_REGION:
        raise ValueError(
            "Give left, top, right and bottom as shares of the image, such as 0.1,0,0.9,0.5. "
            f"Each side must be at least {LEAST_REGION} long"
        )
    return box


Region = Annotated[Box, BeforeValidator(split_numbers), AfterValidator(_a_region)]
