import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
import textwrap
from pathlib import Path

import pytest

from nifiapi_shim import ControllerService
from tests.servers import free_port

IMPORTS = """\
import asyncio, datetime as dt, os, time, uuid
from decimal import Decimal
from pathlib import Path
from typing import Annotated
from nifi_udf import *
"""
TABLES = """
create table customers (id integer primary key, tier text);
insert into customers values (1, 'gold'), (2, 'silver');
create table log (n integer);
"""


class Sqlite:
    def __init__(self, path):
        self.path = path
        self.properties = {"Database Connection URL": f"jdbc:sqlite:{path}"}
        self.service = ControllerService("DBCPConnectionPool", self.properties)
        self.run(TABLES)

    def run(self, sql):
        with contextlib.closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(sql)

    def numbers(self, sql="select n from log order by n"):
        with contextlib.closing(sqlite3.connect(self.path)) as connection:
            return [n for (n,) in connection.execute(sql)]


class Postgres:
    """A server on loopback. It refuses to run as root, so root runs it as nobody."""

    def __init__(self, folder):
        found = shutil.which("initdb") or max(
            Path("/").glob("usr/lib/postgresql/*/bin/initdb"), default=None
        )
        if not found:
            pytest.skip("needs PostgreSQL")
        self._bin, self._folder, self._port = Path(found).resolve().parent, folder, free_port()
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self.properties = {
            "Database Connection URL": f"jdbc:postgresql://127.0.0.1:{self._port}/postgres",
            "Database Driver Class Name": "org.postgresql.Driver",
            "Database User": "test",
        }
        self.service = ControllerService("DBCPConnectionPool", self.properties)
        self._call("initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k '' -F"
        self._call("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        if Path(self._folder, "data/postmaster.pid").exists():
            self._call("pg_ctl", "-D", "data", "-m", "fast", "-w", "stop")

    def run(self, sql):
        where = "-h", "127.0.0.1", "-p", str(self._port), "-U", "test", "-d", "postgres"
        return self._call("psql", *where, "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql)

    def numbers(self, sql="select n from log order by n"):
        return list(map(int, self.run(sql).split()))

    def _call(self, program, *arguments):
        command = [self._bin / program, *arguments]
        options = {"cwd": self._folder, "user": self._user, "capture_output": True, "text": True}
        done = subprocess.run(command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "crm.db")


@pytest.fixture(scope="session")
def postgres_server():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # which nobody can reach
        server = Postgres(folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres(postgres_server):
    postgres_server.run(f"drop schema public cascade; create schema public; {TABLES}")
    return postgres_server


@pytest.fixture
def script():
    return lambda text: IMPORTS + textwrap.dedent(text)


@pytest.fixture
def runner_of(script):
    """Makes a runner of either sort, with its inputs queued."""

    def make(new_runner, text, inputs, processor="MapUDF", **properties):
        named = {name.replace("_", " "): value for name, value in properties.items()}
        runner = new_runner(processor, {"Script": script(text), **named})
        for each in inputs:
            runner.enqueue(each if isinstance(each, bytes) else str(each), {"filename": "in.csv"})
        return runner

    return make
