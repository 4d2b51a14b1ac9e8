"""Runs the guide's commands as they stand, with the default backbone."""

import re

from dualnet import Client
from dualnet.recipe import Recipe
from tests.http.support import run_guide, service_here
from tests.support import TINY

DEFAULTS = {name: Recipe.model_fields[name].default for name in TINY} | {"teacher": ""}


def test_the_guide_does_what_it_says(tmp_path):
    with service_here(tmp_path / "data", **DEFAULTS) as service, Client(service.url) as client:
        printed = run_guide("guide.md", service, tmp_path)

        assert "part.jpg: screw" in printed
        assert re.search(r"belt/nut.jpg: .*nut", printed)
        assert re.search(r"Suspicion +Name *\n\w+ +washer +nut", printed)
        assert "Took back 60 labels" in printed
        assert printed.splitlines()[-1].startswith("Accuracy 100.0% on 60 images")
        assert "Rolled back to v1-" in printed
        assert client.versions().pinned is None
        assert client.classes() == {"nut": 22, "screw": 25, "washer": 25}
