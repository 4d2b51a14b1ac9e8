import asyncio
import stat
from pathlib import Path

import numpy as np
import pytest

from dualnet.errors import NeedsFilesError
from dualnet.runtime.shortcut import Shortcut, ShortcutServer
from dualnet.schemas import Prediction, Ranked
from dualnet.schemas.messages import Picture, Query

SQUARE = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
ANSWER = Prediction.of([Ranked(label='é "1"', probability=1 / 3)], 0.1, model_version="v1")


def through_shortcut(predict, use):
    async def main():
        path = await (server := ShortcutServer(predict)).path()
        try:
            assert stat.S_IMODE(Path(path).parent.stat().st_mode) == 0o700
            return await asyncio.wait_for(use(shortcut := Shortcut(path)), 60)
        finally:
            shortcut.close()
            server._server.close()

    return asyncio.run(main())


def test_a_request_and_its_answers_arrive_as_they_were():
    async def predict(*arguments):
        asked.append(arguments)
        return [ANSWER]

    asked, query = [], Query(3, "täsk", after=7)
    images = [Picture(SQUARE, None), Picture(None, bytes(10**7)), Picture(SQUARE[:2, :2], b"")]
    assert through_shortcut(predict, lambda it: it.predict("p", images, query, True)) == [ANSWER]
    np.testing.assert_equal(asked, [("p", images, query, True)])


def test_a_refusal_keeps_its_kind_and_words_and_the_connection_goes_on():
    async def predict(project, *_):
        if project:
            raise NeedsFilesError("Send files.")
        return []

    async def use(shortcut):
        with pytest.raises(NeedsFilesError, match="Send files"):
            await shortcut.predict("p", [], Query())
        return await shortcut.predict("", [], Query())

    assert through_shortcut(predict, use) == []


def test_a_cancelled_call_is_cancelled_in_the_actor():
    began, ended = asyncio.Event(), asyncio.Event()

    async def predict(*_):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    async def use(shortcut):
        call = asyncio.create_task(shortcut.predict("", [], Query()))
        await began.wait()
        call.cancel()
        return await ended.wait()

    assert through_shortcut(predict, use)
