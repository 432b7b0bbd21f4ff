"""The HTTP client behind hosted encoders, judges and verifiers."""

import os
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

PROGRAM = """
import os, sys
from askonce.endpoint import Endpoint

endpoint = Endpoint(sys.argv[1], "port", None, 30)
before = endpoint.post({})
if not os.fork():
    sys.exit(endpoint.post({}) == before)
assert os.wait()[1] == 0 and endpoint.post({}) == before
"""


class TellsThePort(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\n%5d" % self.client_address[1]
        )


def test_tls_is_verified_and_a_forked_child_leaves_its_parents_connection_alone(tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), TellsThePort) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PROGRAM]
        command.append(f"https://127.0.0.1:{server.server_port}")
        trusting, wary = (
            subprocess.run(command, env=os.environ | more, capture_output=True, text=True)
            for more in ({"SSL_CERT_FILE": str(tmp_path / "ca.pem")}, {})
        )
        server.shutdown()
    assert (trusting.returncode, trusting.stderr) == (0, "")
    assert "CERTIFICATE_VERIFY_FAILED" in wary.stderr
