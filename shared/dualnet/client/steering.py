"""The client's calls that measure the model, choose what is served, and take copies."""

from typing import IO, Any

from dualnet.client.calls import Calls
from dualnet.client.http import segment
from dualnet.schemas import (
    Inspection,
    Quality,
    Versions,
)


class SteeringCalls(Calls):
    def quality(self, task: str | None = None) -> Quality:
        return Quality.model_validate(self._call("GET", "/quality", task=task))

    def inspection(self) -> Inspection:
        """The scores of the good and the defective samples, each left out in turn."""
        return Inspection.model_validate(self._call("GET", "/inspection"))

    def versions(self) -> Versions:
        return Versions.model_validate(self._call("GET", "/versions"))

    def pin(self, version: str = "current") -> Versions:
        """Fix the predictions, while learning goes on."""
        return Versions.model_validate(self._call("POST", f"/versions/{segment(version)}/pin"))

    def unpin(self) -> Versions:
        return Versions.model_validate(self._change("DELETE", "/versions/pin"))

    def rollback(self, version: str) -> Versions:
        """Go back to a version's weights, with today's labels."""
        return Versions.model_validate(self._call("POST", f"/versions/{segment(version)}/rollback"))

    def reset(self) -> Versions:
        """Drop all trained weights and versions, and learn again from the stored samples."""
        return Versions.model_validate(self._change("POST", "/reset"))

    def pause(self) -> None:
        """Stop the slow learner until `resume`."""
        self._call("POST", "/slow/pause")

    def resume(self) -> None:
        self._call("POST", "/slow/resume")

    def settings(self) -> dict[str, Any]:
        return dict(self._call("GET", "/settings"))

    def change_settings(self, **changes: Any) -> dict[str, Any]:
        """They outlast a restart. None brings the service's value back."""
        return dict(self._call("PATCH", "/settings", changes))

    def backup(self, file: IO[bytes]) -> None:
        """Write the zip that `dualnet restore` reads."""
        self._connection.download("POST", "/backup", file)

    def download_model(self, file: IO[bytes], revision: str | None = None) -> None:
        """Write the zip that `dualnet export model` converts, or that of a pin's `revision`."""
        self._connection.download("GET", "/model", file, revision=revision)
