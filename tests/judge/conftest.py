import pytest

from askonce.encoders.managed import load_encoder
from askonce.match.judge import Judge


@pytest.fixture(scope="session")
def encoder():
    encoder = load_encoder()
    assert encoder.wait()
    return encoder


@pytest.fixture
def judge(encoder):
    return Judge(encoder)
