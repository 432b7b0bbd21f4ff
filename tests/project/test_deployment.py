"""The deployment files, as far as they can be checked with no container engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from askonce.gateway.config import Config, load_config
from tests.support.gateway import GatewayProcess

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
UNIT = (ROOT / "deploy/askonce.service").read_text()
DEPLOYMENT, SERVICE = yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
POD = DEPLOYMENT["spec"]["template"]["spec"]
[CONTAINER] = POD["containers"]
SECONDS_TO_STOP = 25


@pytest.mark.parametrize("text", [DOCKERFILE, UNIT], ids=["image", "unit"])
def test_the_variables_are_settings(text, monkeypatch):
    variables = dict(re.findall(r"(ASKONCE_\w+)=(\S+)", text))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    config = load_config()
    for name, value in variables.items():
        assert getattr(config, name.removeprefix("ASKONCE_").lower()) == value
    assert f"askonce.encoders.install {config.encoder}" in DOCKERFILE


def test_the_image_gets_every_file_that_it_copies():
    kept = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    copied = " ".join(re.findall(r"^COPY (?!--)(.*) \S+$", DOCKERFILE, re.M)).split()
    assert copied == kept
    assert all((ROOT / name).exists() for name in copied)


def test_the_pod_uses_the_gateways_port_and_settings():
    assert CONTAINER["ports"][0]["containerPort"] == Config().port
    assert SERVICE["spec"]["selector"] == DEPLOYMENT["spec"]["template"]["metadata"]["labels"]
    for variable in CONTAINER["env"]:
        assert variable["name"].removeprefix("ASKONCE_").lower() in Config.__struct_fields__


def test_the_gateway_is_given_time_to_stop():
    waiting = CONTAINER["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert POD["terminationGracePeriodSeconds"] > waiting + SECONDS_TO_STOP
    assert int(re.search(r"TimeoutStopSec=(\d+)", UNIT)[1]) > SECONDS_TO_STOP


def test_the_health_check_and_the_probes_follow_the_gateway():
    _, *check = json.loads(re.search(r"^HEALTHCHECK .*?CMD (.*)", DOCKERFILE, re.M)[1])
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert repr(CONTAINER[probe]["httpGet"]["path"]) in check[-1]

    def is_healthy(gateway):
        env = os.environ | {"ASKONCE_PORT": gateway.url.rpartition(":")[2]}
        return not subprocess.run([sys.executable, *check], env=env, capture_output=True).returncode

    with GatewayProcess("http://127.0.0.1:9/v1", args=["--no-semantic"]) as gateway:
        assert is_healthy(gateway)
    assert not is_healthy(gateway)
