import subprocess
import sys

import pytest

from dualnet.errors import SetupError
from dualnet.settings import Settings, load_settings
from dualnet_cli.settings_table import settings_table


def test_flags_beat_variables_beat_the_file_beats_the_preset(tmp_path, monkeypatch):
    config = tmp_path / "dualnet.toml"
    config.write_text('\ufeffpreset = "paper"\r\nport = 1\r\nwidth = 20\r\nfast_batch = 3\r\n')
    monkeypatch.setenv("DUALNET_PORT", "2")
    monkeypatch.setenv("DUALNET_WIDTH", "32")
    monkeypatch.setenv("DUALNET_API_KEY", "")
    settings = load_settings(config, port=3, host=None)
    assert (settings.port, settings.width, settings.fast_batch) == (3, 32, 3)
    assert (settings.image_size, settings.host, settings.api_key) == (84, "127.0.0.1", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prot = 1", "unknown key: prot. Did you mean port"),
        ("slow_cpu_share = 2", "slow_cpu_share: .* less than or equal to 1"),
        ('preset = "fast"', "preset: .*'default', 'paper' or 'scratch'"),
        ("task_aware = true", "task_aware needs serving = latest"),
        ('preset = "paper"\nupdate_rule = "learned"', "needs fast_optimizer = adamw"),
        ("port = ", "line 1|end of document"),
        ("port = 1\nhost = \u201clocal\u201d", "line 2.*curly quotation marks"),
        ('data_dir = "C:\\Users"', "single quotation marks"),
        ("host = local\n", "Put text in quotation marks"),
        ('data_dir = ""', "data_dir: It is empty"),
        ('update_predictor = " "', "update_predictor: It is empty"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, cause):
    (tmp_path / "dualnet.toml").write_text(text)
    with pytest.raises(SetupError, match=cause):
        load_settings(tmp_path / "dualnet.toml")


def test_odd_spaces_in_toml_are_spaces_except_in_text(tmp_path):
    text = '\u3000port\xa0=\u202f1\u200b # It\'s "x\nhost =\xa0"a\xa0#\\"b"\xa0\n'
    (config := tmp_path / "dualnet.toml").write_text(text)
    assert (load_settings(config).port, load_settings(config).host) == (1, 'a\xa0#"b')


def test_a_misspelt_variable_is_pointed_out(monkeypatch, caplog):
    monkeypatch.setenv("DUALNET_BACKBON", "scratch")
    load_settings()
    assert "Did you mean backbone?" in caplog.text


def test_the_docs_list_the_settings_as_they_are(pytestconfig):
    assert settings_table() in (pytestconfig.rootpath / "docs/reference/settings.md").read_text()


def test_the_command_line_loads_neither_torch_nor_ray():
    code = "import sys, dualnet_cli.main, dualnet_cli.launch.up; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"dualnet.client", "torch", "ray"}.intersection(loaded) == {"dualnet.client"}


@pytest.mark.parametrize(
    ("given", "side"), [({}, 224), ({"image_size": 112}, 112), ({"preset": "paper"}, 84)]
)
def test_a_gpu_enlarges_only_the_default_image_size(given, side):
    settings = load_settings(**given)
    assert settings.for_gpu().image_size == settings.recipe.for_gpu().image_size == side


@pytest.mark.parametrize("api_key", [None, " ", "same"])
def test_a_key_that_only_predicts_needs_another_beside_it(api_key):
    with pytest.raises(SetupError, match="predict_key needs an api_key"):
        load_settings(api_key=api_key, predict_key="same")


def test_learners_are_given_no_key():
    given = load_settings(api_key="first secret", predict_key="second secret", width=4).for_learners
    assert (given.width, vars(given).keys() & {"api_key", "predict_key"}) == (4, set())


def test_no_secret_or_address_travels_in_a_backup():
    secrets = dict.fromkeys(["api_key", "redis_url", "volatile_redis_url", "host"], "x")
    assert load_settings(**secrets, predict_key="y", width=4).portable() == {"width": 4}


def test_only_a_pretrained_backbone_has_a_teacher_and_an_empty_name_means_none(monkeypatch):
    assert load_settings().has_teacher
    assert load_settings(image_size=168).for_gpu().teacher == "facebook/dinov2-large"
    assert not load_settings(backbone="scratch").for_gpu().has_teacher
    for others in [{"preset": "paper"}, {"preset": "scratch"}, {"backbone": "mlp"}]:
        assert not load_settings(**others).for_learners.has_teacher
    monkeypatch.setenv("DUALNET_TEACHER", "")
    assert not load_settings().for_learners.has_teacher


def test_origins_are_written_as_a_browser_sends_them():
    given = "HTTPS://App.example.com:443/, http://localhost:5173"
    origins = Settings.of({"allowed_origins": given}).allowed_origins
    assert origins == ("https://app.example.com", "http://localhost:5173")
    for bad, cause in [
        ("app.example.com", "a scheme"),
        ("http://a/b", "a scheme"),
        ("*", "api_key"),
    ]:
        with pytest.raises(SetupError, match=cause):
            Settings.of({"allowed_origins": bad})
