"""Real PostgreSQL, PgBouncer and S3 servers, on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import textwrap
import uuid
from pathlib import Path

import psycopg

from tests.support.command import eventually, need
from tests.support.web import free_port

PASSWORD = "the-store's/p@ss"
_NOT_ROOT = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}


class Server:
    def __init__(self, argv, port, folder, **options):
        self.port, self._argv, self._options = port, argv, {"cwd": folder, **options}
        self._log = Path(folder, "log")

    def start(self):
        with self._log.open("a") as log:
            self._process = subprocess.Popen(self._argv, stdout=log, stderr=log, **self._options)

        def is_up():
            assert self._process.poll() is None, self._log.read_text()
            with contextlib.suppress(OSError, psycopg.OperationalError), self.connect():
                return True

        eventually(is_up)

    @property
    def pid(self):
        return self._process.pid

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port))

    def stop(self):
        self._process.send_signal(signal.SIGQUIT)  # they take it as a crash
        self._process.wait()

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Postgres(Server):
    def connect(self):
        where = f"host=127.0.0.1 port={self.port} user=proctor dbname=postgres"
        return psycopg.connect(where, password=PASSWORD, autocommit=True)

    def new_database(self, options=""):
        name = f"test_{uuid.uuid4().hex}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"postgresql://proctor:the-store's%2Fp%40ss@127.0.0.1:{self.port}/{name}"


class PgBouncer(Postgres):
    def stop(self):
        self._process.kill()  # it has no handler for SIGQUIT, which a background job ignores
        self._process.wait()


class S3(Server):
    @property
    def variables(self):
        return {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}", **_S3_KEYS}

    def new_prefix(self):
        return f"s3://proctor/{uuid.uuid4().hex}"


_S3_KEYS = {"AWS_ACCESS_KEY_ID": "proctor", "AWS_SECRET_ACCESS_KEY": "the-buckets-secret"}


@contextlib.contextmanager
def postgres_server(durable=False):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb, port = debian[-1] if debian else Path(need("initdb")), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if _NOT_ROOT:
            shutil.chown(folder, **_NOT_ROOT)
        options = "-D data -U proctor --pwfile password --auth scram-sha-256 -E UTF8 --no-sync"
        subprocess.check_output([initdb, *options.split()], cwd=folder, env={}, **_NOT_ROOT)
        argv = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", ""]
        if not durable:
            argv.append("-F")  # the machine does not crash, so nothing need reach the disk
        with Postgres([*argv, "-p", str(port)], port, folder, env={}, **_NOT_ROOT) as server:
            yield server


@contextlib.contextmanager
def pgbouncer_server(postgres, pool_size):
    """PgBouncer in transaction mode, with `pool_size` connections to each database."""
    program, port = shutil.which("pgbouncer", path="/usr/sbin") or need("pgbouncer"), free_port()
    settings = f"""
        [databases]
        * = host=127.0.0.1 port={postgres.port}
        [pgbouncer]
        listen_addr = 127.0.0.1
        listen_port = {port}
        unix_socket_dir =
        auth_type = scram-sha-256
        auth_file = users
        pool_mode = transaction
        default_pool_size = {pool_size}
        ; Each transaction gets another connection, which has forgotten all about its session.
        server_round_robin = 1
        server_reset_query_always = 1
        ; Clients are soon told if PostgreSQL is down.
        server_login_retry = 1
        client_login_timeout = 3
    """
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pgbouncer.ini").write_text(textwrap.dedent(settings))
        Path(folder, "users").write_text(f'"proctor" "{PASSWORD}"\n')
        if _NOT_ROOT:
            shutil.chown(folder, **_NOT_ROOT)
        with PgBouncer([program, "pgbouncer.ini"], port, folder, env={}, **_NOT_ROOT) as server:
            yield server


@contextlib.contextmanager
def s3_server():
    parts = "s3", "master", "volume", "filer"
    ports = {f"-{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    with tempfile.TemporaryDirectory() as folder:
        argv = [need("weed"), "server", "-s3", "-ip=127.0.0.1", "-dir=.", "-s3.port.iceberg=0"]
        argv += [
            "-s3.localSocket=s3.sock",
            "-filer.localSocket=filer.sock",
            "-master.raftHashicorp",
        ]
        argv += ["-volume.max=50", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=1MiB"]
        argv += [f"{flag}={port}" for flag, port in ports.items()]
        with S3(argv, ports["-s3.port"], folder, env=_S3_KEYS) as server:
            yield server
