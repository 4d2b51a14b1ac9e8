import asyncio

from dualnet_cli.launch import conda_forge


def test_a_caller_inside_an_event_loop_can_install(tmp_path, monkeypatch):
    async def unpack(package, prefix):
        (prefix / "bin" / package).mkdir(parents=True)

    async def caller():
        return conda_forge.install("program")

    monkeypatch.setattr(conda_forge.platformdirs, "user_cache_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr(conda_forge, "_install", unpack)
    assert (asyncio.run(caller()) / "program").exists()
