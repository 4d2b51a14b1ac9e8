"""Reads images from a request's body, which is JSON, a multipart form, or one image's bytes."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sized
from typing import Any, NamedTuple, TypeVar

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from dualnet.errors import InputError, explain
from dualnet.names import METADATA_BYTES
from dualnet.schemas import Result
from dualnet.schemas.messages import Posted
from dualnet.settings import LimitSettings
from dualnet_gateway.http.fields import (
    Fields,
    JsonFacts,
    JsonImages,
    JsonSample,
    JsonSamples,
    SampleFields,
)
from dualnet_gateway.http.values import MAX_NAME_LENGTH

MARKS_A_SAMPLE = 50
"""Commas and brackets. A sample needs six, and its names, its box and its tags some more."""
MAX_FIELDS_BYTES = 10_000
MAX_IDS_BYTES = 2**21
MOST_MARKS = 100_000
PARSED_IN_PLACE = 2**20
"""Bytes of JSON. A frozen Redis can tie up the threads, so small predictions need none."""
ONE_ID = "One id cannot name several images. Give each its own."
ONLY_STORED = "An id, a name and metadata are kept only with store=true."

FieldsT = TypeVar("FieldsT", bound=Fields)


class Form(NamedTuple):
    images: list[bytes]
    fields: dict[str, list[str]]
    file_names: list[str | None]


class Json(NamedTuple):
    text: bytes


Body = Form | Json


async def read_body(request: Request, settings: LimitSettings, has_metadata: bool) -> Body:
    """A bare image is read as a form with one file."""
    content_type = request.headers.get("content-type", "").lower()
    if content_type.startswith("multipart/form-data") and "boundary" in content_type:
        return await _read_form(request, settings)
    data = (await request.body()).removeprefix(BOM_UTF8)
    # Content types are often wrong, and no image starts as JSON does.
    if not re.match(rb'\s*[{["]', data):
        return Form([data], {}, [None]) if data else Form([], {}, [])
    excess = _marks(data) - MARKS_A_SAMPLE * settings.max_request_images - 3 * MAX_NAME_LENGTH
    described = data.count(b'"metadata"') if has_metadata and excess > 0 else 0
    if excess > min(described, settings.max_request_images) * METADATA_BYTES:
        raise _too_many(settings)
    return Json(data)


async def read_json(request: Request, kind: type[FieldsT], most: int = MAX_FIELDS_BYTES) -> FieldsT:
    """Whatever the content type says, as `curl -d` gives a wrong one."""
    if len(data := await request.body()) > most:
        raise HTTPException(413, f"This route takes {most} bytes of JSON at most.")
    if _marks(data) > MOST_MARKS:
        raise HTTPException(413, f"This route takes {MOST_MARKS} values at most.")
    return kind.model_validate_json(data.removeprefix(BOM_UTF8))


def _marks(data: bytes) -> int:
    """Parsed, a long list of small values takes many times its size, so they are counted first."""
    return sum(map(data.count, b",[{"))


def _check_count(images: Sized, settings: LimitSettings) -> None:
    if len(images) > settings.max_request_images:
        raise _too_many(settings)


def _too_many(settings: LimitSettings) -> HTTPException:
    detail = f"A request takes {settings.max_request_images} images at most. Split this one."
    return HTTPException(413, detail)


def samples_in(
    body: Body, defaults: SampleFields, settings: LimitSettings
) -> list[Posted | Result]:
    """The samples of a body in their order, with a rejection in place of each invalid one."""
    if isinstance(body, Json):
        _check_count(given := JsonSamples.model_validate_json(body.text).samples, settings)
        items = list(_json_samples(given))
    else:
        items = _form_samples(body, defaults)
    if defaults.id and len(items) > 1:
        raise InputError(ONE_ID)
    return [_with_defaults(item, defaults) if isinstance(item, Posted) else item for item in items]


async def read_images(
    request: Request, settings: LimitSettings, defaults: SampleFields | None = None
) -> tuple[list[Posted], bool]:
    """The images to predict, and whether they came as a list. Those to store have `defaults`."""
    body = await read_body(request, settings, has_metadata=defaults is not None)
    is_long = isinstance(body, Json) and len(body.text) > PARSED_IN_PLACE
    given = body, defaults
    images, is_list = await run_in_threadpool(_images_in, *given) if is_long else _images_in(*given)
    _check_count(images, settings)
    if defaults is None:
        if any(each.id or each.name or each.metadata for each in images):
            raise InputError(ONLY_STORED)
        return images, is_list
    if defaults.id and len(images) > 1:
        raise InputError(ONE_ID)
    return [_with_defaults(each, defaults) for each in images], is_list


def _images_in(body: Body, defaults: SampleFields | None) -> tuple[list[Posted], bool]:
    if isinstance(body, Form):
        _check_form(body, allowed=set(JsonFacts.model_fields) if defaults else set())
        return _named(body, defaults) if defaults else list(map(Posted, body.images)), len(
            body.images
        ) > 1
    given = JsonImages.model_validate_json(body.text)
    facts = {name: getattr(given, name) for name in JsonFacts.model_fields}
    match given:
        case JsonImages(image=bytes(image), images=None, samples=None, boxes=list(boxes)):
            if defaults:
                raise InputError("Boxes cannot be stored with their answers. Send them to /stream.")
            return [Posted(image, box=each, **facts) for each in boxes], True
        case JsonImages(boxes=list()):
            raise InputError('"boxes" need one "image".')
        case JsonImages(image=bytes(image), images=None, samples=None):
            return [Posted(image, **facts)], False
        case JsonImages(image=None, images=list(images), samples=None):
            if given.id and len(images) > 1:
                raise InputError(ONE_ID)
            return [Posted(each, **facts) for each in images], True
        case JsonImages(image=None, images=None, samples=list(samples)) if not any(facts.values()):
            return [Posted(**vars(each)) for each in samples], True
    raise InputError('The JSON must have either "image" or "images".')


def _named(form: Form, defaults: SampleFields) -> list[Posted]:
    samples = _form_samples(form, defaults)
    if errors := [each.error for each in samples if isinstance(each, Result)]:
        raise InputError(errors[0])
    return [each for each in samples if isinstance(each, Posted)]


class _StrictParser(MultiPartParser):
    def on_part_end(self) -> None:
        """Starlette would take text that it cannot decode for Latin-1."""
        if self._current_part.file is None:
            try:
                self._current_part.data.decode()
            except UnicodeDecodeError as error:
                raise MultiPartException("A field is not UTF-8.") from error
        super().on_part_end()


async def _read_form(request: Request, settings: LimitSettings) -> Form:
    images = settings.max_request_images
    fields = images * len(SampleFields.model_fields)
    parser = _StrictParser(request.headers, request.stream(), max_files=images, max_fields=fields)
    parser.spool_max_size = settings.max_request_bytes  # Predictions go on when the disk is full.
    try:
        parts = await parser.parse()
    except (MultiPartException, ValueError) as error:
        status = 413 if str(error).startswith("Too many") else 422
        raise HTTPException(status, f"Cannot read the multipart body: {error}") from error
    form = Form([], {}, [])
    try:
        for name, value in parts.multi_items():
            if not isinstance(value, UploadFile):
                form.fields.setdefault(name, []).append(value)
            elif name == "image":
                form.images.append(await value.read())
                form.file_names.append(value.filename)
            else:
                raise InputError(f"Unknown file field {name[:100]!r}. Send files as 'image'.")
    finally:
        await parts.close()
    return form


def _check_form(form: Form, allowed: set[str]) -> None:
    if "image" in form.fields:
        raise InputError("The field 'image' must be a file. With curl: -F image=@photo.jpg")
    if unknown := sorted(form.fields.keys() - allowed):
        hint = (
            f"Use {', '.join(sorted(allowed))}." if allowed else "Options go in the query string."
        )
        raise InputError(f"Unknown field {unknown[0][:100]!r}. {hint}")
    if not form.images:
        raise InputError(
            "The body is empty of images. Send an image's bytes, a multipart 'image' file, or JSON."
        )


def _form_samples(form: Form, defaults: SampleFields) -> list[Posted | Result]:
    _check_form(form, allowed=set(SampleFields.model_fields))
    count = len(form.images)
    for name, values in form.fields.items():
        if len(values) != count and (name == "id" or len(values) != 1):
            raise InputError(
                f"The form has {count} images and {len(values)} of {name!r}. "
                "Give one for each image, or one label or task for all."
            )
    samples: list[Posted | Result] = []
    for index, (image, file_name) in enumerate(zip(form.images, form.file_names, strict=True)):
        given = {name: values[index % len(values)] for name, values in form.fields.items()}
        try:
            fields = SampleFields.model_validate(
                given | {"name": given.get("name") or defaults.name or file_name}
            )
            samples.append(Posted(image, **dict(fields)))
        except ValidationError as error:
            samples.append(_rejection(given, error))
    return samples


def _json_samples(items: list[Any]) -> Iterator[Posted | Result]:
    """The boxes of one image share its bytes, by which it is also decoded only once."""
    text, image = None, b""
    for item in items:
        is_shared = isinstance(item, dict) and "box" in item and "image" not in item and text
        if isinstance(item, dict) and not is_shared:
            text, image = item.get("image"), b""
        try:
            given = item | {"image": "" if image else text} if is_shared else item
            sample = Posted(**vars(JsonSample.model_validate(given)))
        except ValidationError as error:
            yield _rejection(item, error)
        else:
            yield sample._replace(image=(image := image or sample.image))


def _rejection(item: object, error: ValidationError) -> Result:
    id = item.get("id") if isinstance(item, dict) else None
    usable = isinstance(id, str | int) and 0 < len(str(id)) <= MAX_NAME_LENGTH
    return Result(id=str(id) if usable else None, status="rejected", error=explain(error.errors()))


def _with_defaults(sample: Posted, defaults: SampleFields) -> Posted:
    given = ((name, getattr(defaults, name)) for name in SampleFields.model_fields)
    return sample._replace(
        **{name: value for name, value in given if getattr(sample, name) is None}
    )
