from tests.servers.fixtures import (  # noqa: F401
    dynamodb_server,
    memcached_server,
    redis_cluster,
    redis_sentinel,
    redis_server,
    valkey_server,
)
