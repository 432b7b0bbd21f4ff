"""A store in a DynamoDB table whose partition key is the string `id`."""

import math
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError

from askonce.errors import SettingError
from askonce.runtime.breaker import Pace
from askonce.stores.keyvalue import KeyValueStore
from askonce.stores.keyvalue.table import Table, TableItem
from askonce.stores.urls import ServerUrl

_ATTEMPTS = 5
_CONNECTIONS = 64
# One item takes 3,000 reads a second, and a process reads the ledger's 10 times at most.
_REUSE_SECONDS = 0.1


class DynamoDBStore(KeyValueStore):
    """The store behind `dynamodb://`."""

    def __init__(self, url: str, clock: Callable[[], float] = time.time) -> None:
        parsed = ServerUrl(url, ["region", "endpoint"])
        extras = parsed.username or parsed.password or parsed.path
        if (
            parsed.scheme != "dynamodb"
            or extras
            or not re.fullmatch(r"[\w.-]{3,255}", parsed.hosts)
        ):
            raise SettingError("write DynamoDB as dynamodb://TABLE; boto3 finds the credentials")
        try:
            connect = partial(
                boto3.Session().client,
                "dynamodb",
                region_name=parsed.options.get("region"),
                endpoint_url=parsed.options.get("endpoint"),
            )
            # This one needs no credentials. It checks the settings, and loads boto3's slow files.
            connect(config=Config(signature_version=UNSIGNED)).close()
        except (BotoCoreError, ValueError) as error:
            problem = type(error).__name__
            raise SettingError(
                f"check DynamoDB's region, endpoint and profile: {problem}"
            ) from None
        seconds = Pace.BACKGROUND.seconds(parsed.timeout)
        config = Config(
            connect_timeout=seconds,
            read_timeout=seconds,
            # This mode waits 50, 100, 200 and 400 ms. The others may wait a second at once.
            retries={"mode": "legacy", "total_max_attempts": _ATTEMPTS},
            max_pool_connections=_CONNECTIONS,
        )
        driver = partial(_DynamoDB, parsed.hosts, partial(connect, config=config))
        super().__init__(Table(parsed, driver), clock, _REUSE_SECONDS)


class _DynamoDB:
    """A `Driver` on boto3."""

    largest_value = 400 * 1024 - 512  # an item's limit, less the key and the attributes' names
    most_reads = 100
    most_writes = 25

    def __init__(self, table: str, connect: Callable[[], Any]) -> None:
        self.name = f"the DynamoDB table {table}"
        self._table = table
        self._connect = connect
        self._lock = threading.Lock()
        self._made: Any = None

    @property
    def _client(self) -> Any:
        """The client, made at first use because looking for credentials can take seconds."""
        with self._lock:
            if self._made is None:
                self._made = self._connect()
            return self._made

    def read(self, keys: Sequence[str]) -> dict[str, bytes]:
        wanted = {"Keys": [_key(key) for key in keys], "ConsistentRead": True}
        replies = self._batch(self._client.batch_get_item, wanted, "UnprocessedKeys")
        items = (item for reply in replies for item in reply["Responses"].get(self._table, ()))
        return {item["id"]["S"]: item["data"]["B"] for item in items}

    def write(self, items: Sequence[TableItem]) -> None:
        requests = [{"PutRequest": {"Item": _attributes(item)}} for item in items]
        self._batch(self._client.batch_write_item, requests, "UnprocessedItems")

    def delete(self, keys: Sequence[str]) -> None:
        requests = [{"DeleteRequest": {"Key": _key(key)}} for key in keys]
        self._batch(self._client.batch_write_item, requests, "UnprocessedItems")

    def _batch(self, send: Callable[..., Any], work: object, leftover: str) -> list[Any]:
        """Send a batch, and again whatever part of it DynamoDB had no capacity for."""
        replies, remaining = [], {self._table: work}
        for attempt in range(_ATTEMPTS):
            replies.append(send(RequestItems=remaining))
            if not (remaining := replies[-1].get(leftover)):
                return replies
            time.sleep(0.01 * 2**attempt)
        raise TimeoutError("it is throttled")

    def swap(self, item: TableItem, expected: bytes | None) -> bool:
        condition: dict[str, object] = {"ConditionExpression": "attribute_not_exists(id)"}
        if expected is not None:
            condition = {
                "ConditionExpression": "#data = :expected",
                "ExpressionAttributeNames": {"#data": "data"},
                "ExpressionAttributeValues": {":expected": {"B": expected}},
            }
        try:
            self._client.put_item(TableName=self._table, Item=_attributes(item), **condition)
        except self._client.exceptions.ConditionalCheckFailedException:
            return False
        return True

    def keys(self, prefix: str) -> Iterator[list[str]]:
        for page in self._client.get_paginator("scan").paginate(
            TableName=self._table,
            ConsistentRead=True,
            ProjectionExpression="id",
            FilterExpression="begins_with(id, :prefix)",
            ExpressionAttributeValues={":prefix": {"S": prefix}},
        ):
            yield [item["id"]["S"] for item in page["Items"]]

    def close(self) -> None:
        if self._made is not None:
            self._made.close()


def _key(key: str) -> dict[str, object]:
    return {"id": {"S": key}}


def _attributes(item: TableItem) -> dict[str, object]:
    attributes = _key(item.key) | {"data": {"B": item.value}}
    if item.seconds is not None:
        expires = math.ceil(time.time() + item.seconds)
        attributes["expires"] = {"N": str(expires)}
    return attributes
