"""Stores images with the answers that they got."""

from collections.abc import Sequence
from datetime import UTC

from anyio import to_thread

from dualnet.errors import InputError
from dualnet.names import Metadata
from dualnet.schemas import KeptPrediction, Result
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
        [result] = await to_thread.run_sync(self.keep_all, [image], decoded, [answer])
        if result.error:
            raise InputError(result.error)
        return (await to_thread.run_sync(self._history.with_labels, [answer]))[0]

    def keep_all(
        self,
        images: Sequence[bytes],
        decoded: Sequence[Decoded],
        answers: Sequence[KeptPrediction],
        task: str | None = None,
    ) -> list[Result]:
        """The images are stored unlabelled. One that is rejected leaves no answer either."""
        samples = [
            self._ingest.check(
                Posted(image, task=task, metadata=_origin(answer)), answer.source or NO_CAMERA, each
            )
            for image, each, answer in zip(images, decoded, answers, strict=True)
        ]
        self._metrics.count_results(results := self._ingest.add(samples).results)
        self._history.add(
            it for it, result in zip(answers, results, strict=True) if not result.error
        )
        return results


def _origin(answer: KeptPrediction) -> Metadata | None:
    time = answer.time.astimezone(UTC).isoformat(timespec="milliseconds")
    return {"source": answer.source, "time": time} if answer.source else None
