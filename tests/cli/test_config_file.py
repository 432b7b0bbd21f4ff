import pytest

from askonce.gateway.config import load_config

FILE = 'log_level = "INFO"\ncurrency = "eur"\nbypass = ["申请退款", "投诉客服"]\n'


@pytest.mark.parametrize(
    "content",
    [
        FILE.encode(),
        FILE.encode("utf-16"),
        FILE.encode("gbk"),
        FILE.replace("\n", "\r").encode("utf-8-sig"),
        FILE.replace(" = ", "\xa0=\xa0").encode(),
        f"```toml\n{FILE}```\n".encode(),
    ],
    ids=range(6),
)
def test_one_settings_file_however_it_was_saved(tmp_path, content):
    (tmp_path / "askonce.toml").write_bytes(content)
    config = load_config(tmp_path / "askonce.toml")
    assert (config.log_level, config.currency) == ("info", "EUR")
    assert config.bypass == ("申请退款", "投诉客服")
