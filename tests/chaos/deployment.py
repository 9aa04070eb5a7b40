"""All five services as processes, each behind a link that can be cut."""

import contextlib
import os
import random
import select
import signal
import socket
import socketserver
import threading
import time

import psycopg

from proctor.settings import SERVICES, WORKERS
from tests.support.command import eventually
from tests.support.web import free_port

REPLICAS = {"scheduler": 2, "runner": 2, "tester": 1, "scorer": 1, "reporter": 1}


class Link(socketserver.ThreadingTCPServer):
    """Leads to any of some loopback ports that is open."""

    daemon_threads = True

    def __init__(self, *ports):
        super().__init__(("127.0.0.1", 0), None)
        self.address, self._ports, self._open = f"127.0.0.1:{self.server_address[1]}", ports, set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def cut(self):
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def finish_request(self, near, _):
        for port in random.sample(self._ports, len(self._ports)):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
                self._open.add(near)
                with contextlib.suppress(OSError):
                    _splice(near, far)
                return self._open.discard(near)
        return None


def _splice(near, far):
    for end in (near, far):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for source in select.select([near, far], [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            (far if source is near else near).sendall(data)


class Deployment:
    def __init__(self, proctor, postgres):
        self._proctor, self._postgres = proctor, postgres
        self.places = [(name, free_port()) for name in SERVICES for _ in range(REPLICAS[name])]
        self.front = Link(*(port for name, port in self.places if name == "scheduler"))
        behind = [(name, Link(port)) for name, port in self.places if name != "scheduler"]
        store = Link(postgres.port)
        self.links = [self.front, store, *(link for _, link in behind)]
        for service in SERVICES:
            own = [link.address for name, link in behind if name == service]
            proctor.environment[f"PROCTOR_{service.upper()}"] = ",".join(own) or self.front.address
        self._url = postgres.new_database()
        url = self._url.replace(f"127.0.0.1:{postgres.port}", store.address)
        proctor.environment |= {"PROCTOR_DATABASE_URL": url, "PROCTOR_LEASE_SECONDS": "2"}
        self.processes = {place: self._start(place) for place in self.places}
        self.offspring, self.killed_workers = set(), 0
        for process in self.processes.values():
            process.wait_for('"serving"')

    def kill(self, place):
        self.note_offspring()
        self.killed_workers += place[0] in WORKERS
        self.processes[place].kill()
        self.processes[place].wait()
        self.processes[place] = self._start(place)

    def pause(self, place, seconds):
        self.processes[place].send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.processes[place].send_signal(signal.SIGCONT)

    def restart_postgres(self, seconds):
        with self._postgres.stopped():
            time.sleep(seconds)

    def spent_by_results(self, run_id):
        """A run's own figure is the larger of this and its account, which could hide a loss."""

        def row():
            with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self._url) as db:
                return db.execute("SELECT spent_usd FROM runs WHERE id = %s", [run_id]).fetchone()

        return eventually(row)[0]

    def note_offspring(self):
        for process in self.processes.values():
            assert process.poll() is None, process.log.read_text()
            self.offspring.update(process.family())

    def _start(self, place):
        # Only the scheduler has state: the others have nowhere to keep any.
        home = str(self._proctor.home) if place[0] == "scheduler" else os.devnull
        listen = f"127.0.0.1:{place[1]}"
        return self._proctor.start("serve", place[0], "--listen", listen, PROCTOR_HOME=home)
