"""A throwaway PostgreSQL server on loopback, and a pooler in front of it."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.programs import free_port, program, wait_for

# Neither PostgreSQL nor PgBouncer runs as root.
_USER = "nobody" if os.geteuid() == 0 else None


class Postgres:
    def __init__(self, fsync=False):
        self._fsync = fsync
        self._bin = Path(program("initdb", folders=sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="tracegrade-pg-"))
        self._names = itertools.count()
        self.port = free_port()
        if _USER:
            shutil.chown(self._folder, _USER)
        self._run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-sync", "data")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "--pgdata=data", "--log=log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--pgdata=data", "--mode=immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test_{next(self._names)}"
        with psycopg.connect(f"postgresql://test@127.0.0.1:{self.port}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def _run(self, name, *args):
        subprocess.run([self._bin / name, *args], cwd=self._folder, user=_USER, check=True, capture_output=True)


@contextmanager
def pgbouncer(postgres, pool_size):
    """Yield the URL of a new database behind PgBouncer in transaction mode."""
    binary, port = program("pgbouncer", folders=["/usr/sbin"]), free_port()
    name = postgres.new_database().rpartition("/")[2]
    with tempfile.TemporaryDirectory(prefix="tracegrade-pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        config = Path(folder, "pgbouncer.ini")
        config.write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        config.chmod(0o644)
        process = subprocess.Popen([binary, "--quiet", config], user=_USER)

        def is_listening():
            assert process.poll() is None
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_for(is_listening, what="PgBouncer to listen")
            yield f"postgresql://test@127.0.0.1:{port}/{name}"
        finally:
            process.kill()
            process.wait()
