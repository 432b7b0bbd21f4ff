from tests.servers.fixtures import redis_server  # noqa: F401
