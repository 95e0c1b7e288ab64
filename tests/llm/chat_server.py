"""An OpenAI-compatible endpoint on loopback, whose behaviour a test scripts."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.files import format_ops
from tests.helpers import batch_of

DROP = object()


def right_answer(request):
    prompt = request["messages"][0]["content"]
    bits, checkpoints, target = re.findall(r"Input: (.*)\nCheckpoints: (.*)\nTarget: (.*)", prompt)[
        -1
    ]
    line = {
        "bits": bits,
        "target": target,
        "checkpoints": re.findall(r"(\d+) = (\d+)", checkpoints),
    }
    return "Operations: " + format_ops(solve_exactly(batch_of(line)).ops[0].numpy())


def completion(content, finish_reason="stop", tokens=5, **fields):
    message = {"role": "assistant", "content": content, **fields}
    body = {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}
    return 200, body | ({"usage": {"completion_tokens": tokens}} if tokens else {}), {}


def failure(status, message="", code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, {"retry-after-ms": "1"} | headers


class ChatServer(ThreadingHTTPServer):
    """`script` holds a response, or a function of the request, for each request in turn."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.headers, self.times = [], [], [], []
        self.lock, self.closing = threading.Lock(), threading.Event()

    def handle_error(self, request, client_address):
        """A client that has timed out or stopped is expected."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = (
            self.server,
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
        )
        with server.lock:
            server.requests.append(request)
            server.headers.append(self.headers)
            server.times.append(time.monotonic())
            step = server.script.pop(0) if server.script else None
        response = (step(request) if callable(step) else step) or completion(right_answer(request))
        if response is DROP:
            return
        status, body, headers = response
        data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
