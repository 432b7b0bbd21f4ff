import pytest

from askonce.errors import SettingError
from askonce.stores import open_store


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("redis://", "needs HOST"),
        ("redis://:sesame@127.0.0.1:port", "needs HOST"),
        ("redis://:sesame@127.0.0.1:99999", "needs HOST"),
        ("redis://user:sesame/x@127.0.0.1", "database number"),
        ("redis://user:x?sesame@127.0.0.1", "unknown option"),
        ("redis://:sesame@127.0.0.1?prefx=a", "'prefx'"),
        ("redis://:sesame@127.0.0.1?prefix={a}", "prefix takes"),
        ("redis://127.0.0.1?prefix=", "prefix takes"),
        ("redis://127.0.0.1?timeout=nan", "timeout must be"),
        ("redis://127.0.0.1?staleness=-1", "staleness must be"),
        ("redis://127.0.0.1?ssl_ca_certs=ca.pem", "TLS off"),
        ("rediss://127.0.0.1?ssl_ca_certs=missing.pem", "TLS file"),
        ("rediss://127.0.0.1?ssl_check_hostname=maybe", "true or false"),
        ("redis://127.0.0.1:1,127.0.0.1:2", "several hosts"),
        ("redis+cluster://127.0.0.1/3", "only database 0"),
        ("redis+sentinel://:sesame@127.0.0.1", "MASTER_NAME"),
        ("redis+ring://:sesame@127.0.0.1", "schemes"),
        ("memcached://user:sesame@127.0.0.1", "no login"),
        ("dynamodb://id:sesame@cache?endpoint=http://127.0.0.1:1", "credentials"),
        ("dynamodb://cache?endpoint=127.0.0.1:1&region=us-east-1", "endpoint"),
    ],
)
def test_a_wrong_url_is_refused_without_its_password(url, complaint):
    with pytest.raises(SettingError, match=complaint) as caught:
        open_store(url)
    assert "sesame" not in str(caught.value)
