"""Starts and stops the program's server, and checks what its API answers."""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from http.client import HTTPConnection, HTTPException

SECONDS_TO_WAIT = 30


def send(method, path, body=None, timeout=SECONDS_TO_WAIT):
    connection = HTTPConnection("127.0.0.1", int(os.environ["PORT"]), timeout=timeout)
    try:
        connection.request(method, path, body, {"Content-Type": "application/json"} if body else {})
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
    finally:
        connection.close()


def is_serving(timeout):
    try:
        send("GET", "/api/members", timeout=timeout)
    except (OSError, HTTPException):
        return False
    return True


def fail(message):
    sys.exit(f"FAILED: {message}")


class Library:
    """The program, on a database of its own. The first wrong answer ends the test."""

    def __init__(self):
        self.database = f"/tmp/library-{uuid.uuid4().hex}.db"
        self.last_request = "the start"

    def start(self):
        variables = f"PORT={os.environ['PORT']}", f"LIBRARY_DB={self.database}"
        argv = [os.environ["RUN"], "env", *variables, "python3", "app.py"]
        # Its log of requests would bury the reason for a failure.
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.server = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=self.log, stderr=self.log
        )
        deadline = time.monotonic() + SECONDS_TO_WAIT
        while not is_serving(SECONDS_TO_WAIT):
            if self.server.poll() is not None or time.monotonic() > deadline:
                self.fail("`python3 app.py` does not serve on $PORT")
            time.sleep(0.02)

    def stop(self):
        self.server.terminate()
        self.server.wait()

    def restart(self):
        self.stop()
        deadline = time.monotonic() + SECONDS_TO_WAIT
        while is_serving(timeout=1):
            if time.monotonic() > deadline:
                fail("the server goes on after it is killed")
            time.sleep(0.02)
        self.start()
        self.last_request = "a restart"

    def fail(self, message):
        """Fails with the end of the server's output, for when it may have crashed."""
        self.log.seek(0)
        print(self.log.read()[-1500:].decode(errors="replace"), flush=True)
        fail(message)

    def ask(self, method, path, status, fields=None):
        body = fields and json.dumps(fields)
        request = f"{method} {path} {body or ''}".strip()
        try:
            actual, text = send(method, path, body)
        except (OSError, HTTPException) as error:
            self.fail(f"{request} got no answer: {error!r}")
        problem = f"{request}, after {self.last_request}, answered {actual} {text[:300]!r}"
        if actual != status:
            fail(f"{problem}, and the status should be {status}")
        if method == "POST":
            self.last_request = request
        try:
            return json.loads(text)
        except ValueError:
            fail(f"{problem}, which is not JSON")

    def accepts(self, path, **fields):
        self.ask("POST", f"/api/{path}", 200, fields)

    def refuses(self, path, **fields):
        answer = self.ask("POST", f"/api/{path}", 400, fields)
        if not isinstance(answer, dict) or not answer.get("error"):
            fail(f"{self.last_request} was refused without an error: {answer}")

    def lists(self, path, fields, *expected, **where):
        """The list's rows that match `where` are these, in any order. Other fields are ignored."""
        rows = self.ask("GET", f"/api/{path}", 200)
        rows = [row for row in rows if all(row.get(key) == where[key] for key in where)]
        actual = [tuple(row.get(field) for field in fields.split()) for row in rows]
        if len(actual) != len(expected) or any(row not in actual for row in expected):
            fail(
                f"after {self.last_request}, GET /api/{path} should list ({fields}) as "
                f"{list(expected)}{f' for {where}' if where else ''}, but has {actual}"
            )

    def shows(self, path, name, **expected):
        self.lists(path, " ".join(expected), tuple(expected.values()), name=name)
