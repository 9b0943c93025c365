"""Real Airflow on loopback: its API server, scheduler, DAG processor and triggerer, with SQLite."""

import contextlib
import os
import sqlite3
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import orjson
import urllib3

from e2e.sandbox import tools
from e2e.sandbox.client import Object
from e2e.sandbox.daemon import IMPORTS_E2E, Daemon, free_port


class Airflow:
    """A context manager. Fill the folders `dags` and `config` of its home before you enter it."""

    def __init__(self, home: Path, environment: Mapping[str, str]) -> None:
        self.home, port = home, free_port()
        self._url = f"http://127.0.0.1:{port}"
        self._http = urllib3.PoolManager(retries=False, timeout=120)
        settings: dict[str, Object] = {
            "api": {"host": "127.0.0.1", "port": port, "base_url": self._url},
            "core": {
                "dags_are_paused_at_creation": False,
                "hostname_callable": "socket.gethostname",  # The default asks a name server.
                "load_examples": False,
                "parallelism": 6,
                "simple_auth_manager_all_admins": True,
            },
            # SQLite has one writer at a time, and by default the others give up after 5 seconds.
            # Airflow has a blocking and an async engine, and each takes its own arguments.
            "database": {
                "sql_alchemy_connect_args": "airflow_sqlite.ARGUMENTS",
                "sql_alchemy_connect_args_async": "airflow_sqlite.ARGUMENTS",
            },
            "dag_processor": {"min_file_process_interval": 3600, "dag_file_processor_timeout": 300},
            "workers": {"execution_api_timeout": 60},
        }
        self._environment = {
            "AIRFLOW_HOME": str(home),
            "PATH": f"{tools.binary('airflow').parent}{os.pathsep}{os.environ['PATH']}",
            **IMPORTS_E2E,  # Airflow imports spark_kueue from this checkout.
            **{
                f"AIRFLOW__{section}__{key}".upper(): str(value)
                for section, values in settings.items()
                for key, value in values.items()
            },
            **environment,
        }
        for folder in ("dags", "config"):
            (home / folder).mkdir(parents=True)
        (home / "config/airflow_sqlite.py").write_text("ARGUMENTS = {'timeout': 60}")
        # The servers for logs would listen on every address.
        self.triggerer = self._daemon("triggerer", "--skip-serve-logs")
        self._server = self._daemon("api-server")
        self._others = [self._daemon("dag-processor"), self._daemon("scheduler", "--skip-serve-logs")]

    def _daemon(self, name: str, *flags: str) -> Daemon:
        return Daemon([tools.binary("airflow"), name, *flags], self.home / f"{name}.log", self._environment)

    def __enter__(self) -> Self:
        with contextlib.closing(sqlite3.connect(self.home / "airflow.db")) as database:
            database.execute("PRAGMA journal_mode=WAL")  # Readers do not wait for the writer.
        command = [str(tools.binary("airflow")), "db", "migrate"]
        subprocess.run(command, env=os.environ | self._environment, check=True, stdout=subprocess.DEVNULL)
        with contextlib.ExitStack() as running:
            for daemon in (self._server, self.triggerer, *self._others):
                running.callback(daemon.kill)
                daemon.start()
            self._server.wait_until(self._answers)
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @contextlib.contextmanager
    def another_triggerer(self) -> Iterator[int]:
        """Runs one more triggerer, and yields the ID that Airflow gives it."""
        [(last,)] = self.query("SELECT max(id) FROM job")
        daemon = self._daemon("triggerer", "--skip-serve-logs")
        daemon.start()
        try:
            newer = "SELECT id FROM job WHERE id > ? AND job_type = 'TriggererJob' AND state = 'running'"
            daemon.wait_until(lambda: self.query(newer, last))
            yield self.query(newer, last)[0][0]
        finally:
            daemon.stop()

    def _answers(self) -> bool:
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            token = self._http.request("GET", f"{self._url}/auth/token").json()["access_token"]
            self._http.headers = {"Authorization": f"Bearer {token}"}
            return True
        return False

    def request(self, method: str, path: str, body: Object | None = None) -> Any:
        """Calls Airflow's REST API. The path follows `/api/v2/`."""
        reply = self._http.request(method, f"{self._url}/api/v2/{path}", json=body)
        if reply.status >= 300:
            raise RuntimeError(f"Airflow answered {method} {path} with {reply.status}: {reply.data!r}")
        return reply.json() if reply.data else None

    def query(self, statement: str, *values: object) -> list[Any]:
        """Runs a statement on Airflow's database, which is far cheaper to poll than its API."""
        with contextlib.closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database, database:
            return database.execute(statement, values).fetchall()

    def log(self, dag: str, run: str, task: str, attempt: int, index: int = -1) -> list[Object]:
        """The records that workers and triggerers have logged for one try of a task, oldest first."""
        folder = self.home / f"logs/dag_id={dag}/run_id={run}/task_id={task}"
        files = folder.glob(f"{f'map_index={index}/' if index >= 0 else ''}attempt={attempt}.log*")
        # The last line of a file may be half written.
        records = [orjson.loads(line) for file in files for line in file.read_bytes().split(b"\n")[:-1]]
        return sorted(records, key=lambda record: record["timestamp"])
