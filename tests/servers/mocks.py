"""Small HTTP servers on loopback: one that answers as a test says, and a proxy that can misbehave."""

import contextlib
import http.client
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: bytes | str | dict = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    # The connection is closed after this many bytes of the body.
    cut_after: int | None = None


@dataclass
class Request:
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes
    bytes_sent: int = 0

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def is_listing(self):
        return "list-type=2" in self.target or "comp=list" in self.target


@dataclass
class Mock:
    url: str
    answer: object
    requests: list = field(default_factory=list)

    def take_requests(self):
        taken, self.requests = self.requests, []
        return taken


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.mock.requests.append(request)
        reply = self.server.mock.answer(request)
        content = json.dumps(reply.body) if isinstance(reply.body, dict) else reply.body
        content = content.encode() if isinstance(content, str) else content
        self.send_response_only(reply.status)
        for name, value in {"content-length": len(content), **reply.headers, "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        content = b"" if self.command == "HEAD" else content[: reply.cut_after]
        request.bytes_sent = len(content)
        with contextlib.suppress(ConnectionError):
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = respond


@contextlib.contextmanager
def mock(answer):
    """Yields a server that replies with `answer(request)`. A test may swap `answer`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mock = Mock(f"http://127.0.0.1:{server.server_port}", answer)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.mock
        finally:
            server.shutdown()


def forward(url, request):
    """What the server at `url` replies. The Host header stays, since S3's signatures cover it."""
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as upstream:
        upstream.request(request.method, request.target, request.body or None, dict(request.headers))
        response = upstream.getresponse()
        headers = {name.lower(): value for name, value in response.getheaders()}
        headers.pop("transfer-encoding", None)
        return Reply(response.read(), response.status, headers)
