"""One cache for many machines, on Redis or Valkey: standalone, Cluster or Sentinel."""

from askonce.stores.redis.store import RedisStore

__all__ = ["RedisStore"]
