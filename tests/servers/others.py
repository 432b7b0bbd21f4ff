"""memcached, and moto's DynamoDB."""

import os
import sys

from tests.servers.process import HOST, Server, free_port, program

# With these, boto3 never goes looking for real credentials.
AWS_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
_REGION = "us-east-1"
# On one thread: moto's conditional writes are not atomic, as DynamoDB's are.
_MOTO = """
import sys
from moto.server import create_backend_app
from werkzeug.serving import run_simple
run_simple(sys.argv[1], int(sys.argv[2]), create_backend_app("dynamodb"))
"""


class Memcached(Server):
    def __init__(self, folder):
        port = free_port()
        user = ["-u", "root"] if os.geteuid() == 0 else []
        super().__init__(folder, port, [program("memcached"), "-l", HOST, "-p", port, *user])
        self.url = f"memcached://{self.address}"


class DynamoDB(Server):
    """A store's process needs `AWS_ENVIRONMENT` too."""

    def __init__(self, folder):
        port = free_port()
        command = [sys.executable, "-c", _MOTO, HOST, port]
        super().__init__(folder, port, command, os.environ | AWS_ENVIRONMENT)
        self.url = f"dynamodb://cache?region={_REGION}&endpoint=http://{self.address}"

    def start(self):
        import boto3

        super().start()
        boto3.client(
            "dynamodb",
            _REGION,
            endpoint_url=f"http://{self.address}",
            aws_access_key_id="testing",
            aws_secret_access_key="testing",
        ).create_table(
            TableName="cache",
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
        return self
