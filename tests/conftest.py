import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import kafka_broker

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")


def skip(reason):
    """In CI everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("FOREWARN_DATA"):
        skip("FOREWARN_DATA does not name the folder of public data sets")
    return Path(os.environ["FOREWARN_DATA"]).absolute()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if reason := kafka_broker.unavailable():
        skip(reason)
    with kafka_broker.Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running
