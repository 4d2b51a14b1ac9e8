"""Stores images with the answers that they got."""

from collections.abc import Sequence
from datetime import UTC, datetime

from anyio import to_thread

from dualnet.errors import InputError
from dualnet.inspection import places
from dualnet.names import Metadata, digest_of
from dualnet.schemas import KeptPrediction, Prediction, Result
from dualnet.schemas.messages import Posted
from dualnet.stores.edits import NO_CAMERA
from dualnet.stores.history import History
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.decoder import Decoder, is_heavy
from dualnet_gateway.service.ingest import Decoded, Ingest


class Recorder:
    def __init__(
        self, history: History, ingest: Ingest, decoder: Decoder, metrics: Metrics
    ) -> None:
        self._history, self._ingest = history, ingest
        self._decoder, self._metrics = decoder, metrics

    async def keep(self, image: bytes, answer: KeptPrediction) -> KeptPrediction:
        """For an answer that was given earlier."""
        decoded = await self._decoder.map(self._ingest.decode, [image], is_heavy([image]))
        [result] = await to_thread.run_sync(self._keep_all, [Posted(image)], decoded, [answer])
        if result.error:
            raise InputError(result.error)
        answer.heatmap = None
        return (await to_thread.run_sync(self._history.with_labels, [answer]))[0]

    def store(
        self,
        images: Sequence[Posted],
        decoded: Sequence[Decoded],
        predictions: Sequence[Prediction],
        source: str | None,
    ) -> None:
        """A numbered part that cannot be recorded gets no answer, as it would leave no trace."""
        answers = [_to_keep(*each, source) for each in zip(images, predictions, strict=True)]
        results = self._keep_all(images, decoded, answers)
        for posted, prediction, result in zip(images, predictions, results, strict=True):
            if posted.id and result.error:
                raise InputError(result.error)
            prediction.id = None if result.error else result.id
            prediction.warning = result.error or prediction.warning

    def note(self, sample: Posted, prediction: Prediction, source: str | None) -> None:
        """For a sample that is stored already."""
        self._history.add([_to_keep(sample, prediction, source)], numbered={sample.id or ""})
        prediction.id = sample.id

    def _keep_all(
        self,
        images: Sequence[Posted],
        decoded: Sequence[Decoded],
        answers: Sequence[KeptPrediction],
    ) -> list[Result]:
        """The images are stored unlabelled. Those with no id are frames, which roll over."""
        samples = [
            self._ingest.check(
                posted._replace(metadata=(_origin(answer) or {}) | (posted.metadata or {})),
                None if posted.id else answer.source or NO_CAMERA,
                each,
            )
            for posted, each, answer in zip(images, decoded, answers, strict=True)
        ]
        self._metrics.count_results(results := self._ingest.add(samples).results)
        kept = (it for it, result in zip(answers, results, strict=True) if not result.error)
        self._history.add(kept, numbered={each.id for each in images if each.id})
        return results


def _to_keep(posted: Posted, prediction: Prediction, source: str | None) -> KeptPrediction:
    id, now = posted.id or digest_of(posted.image), datetime.now(UTC)
    kept = KeptPrediction(id=id, name=posted.name, time=now, source=source, **prediction.summary())
    kept.heatmap = kept.heatmap and places.shrunk(kept.heatmap)
    return kept


def _origin(answer: KeptPrediction) -> Metadata | None:
    time = answer.time.astimezone(UTC).isoformat(timespec="milliseconds")
    return {"source": answer.source, "time": time} if answer.source else None
