"""A PostgreSQL server of our own, in a temporary folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.rig import free_port

PASSWORD = "database-secret-4242"


def find_programs():
    """The folder that holds the server's programs, or None."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


class Postgres:
    def __init__(self, programs, *, durable=False):
        self._programs, self._durable = programs, durable
        self._names = itertools.count()
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # It refuses to run as root.

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="pointsman-postgres-"))
        self._wrapper = []
        if self._user:
            try:
                shutil.chown(self._folder, self._user)
            except OSError:  # This is a user namespace with no other user, so root takes another name in a new one.
                self._user, self._wrapper = None, ["unshare", "--map-user=nobody"]
        self._run("initdb", "-D", "data", "-U", "gateway", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self._port = free_port()
        self._url = f"postgresql://gateway:{PASSWORD}@127.0.0.1:{self._port}/postgres"
        settings = f"port = {self._port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
        with open(self._folder / "data" / "postgresql.conf", "a") as file:
            file.write(settings + ("" if self._durable else "fsync = off\n"))
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "fast", "-w", "stop")

    def new_database(self):
        """The URL of an empty schema, which is far quicker to make and to delete than a database."""
        name = f"gateway_{next(self._names)}"
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self._url}?options=-csearch_path%3D{name}"

    def dump(self):
        return self._run("pg_dump", self._url)

    def _run(self, program, *arguments):
        command = [*self._wrapper, self._programs / program, *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout
