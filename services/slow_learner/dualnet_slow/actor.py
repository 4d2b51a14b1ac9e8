"""The slow learner's Ray actor."""

from dualnet.runner import Runner, Worker
from dualnet.settings import Settings


class SlowLearnerActor:
    def __init__(self, settings: Settings) -> None:
        self._runner = Runner(lambda: _build(settings))

    def check(self) -> None:
        """Raise unless the learner is running."""
        _ = self._runner.worker

    def stop(self) -> None:
        self._runner.stop()


def _build(settings: Settings) -> Worker:
    # The launcher imports this module too, and torch would cost it 500 MB.
    from dualnet_slow.worker import SlowWorker

    return SlowWorker(settings)
