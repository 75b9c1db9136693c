"""A PostgreSQL server of one's own, on loopback, with its default settings."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# PostgreSQL refuses to run as root.
OWNER = "postgres" if os.geteuid() == 0 else None


@dataclass(frozen=True)
class Postgres:
    folder: Path
    port: int

    @property
    def url(self) -> str:
        return f"postgresql://evalsite@127.0.0.1:{self.port}/postgres"

    def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self.run("pg_ctl", "start", "--wait", "-l", str(self.folder / "log"), "-o", options)

    def crash(self) -> None:
        self.run("pg_ctl", "stop", "-m", "immediate")

    def run(self, program: str, *arguments: str) -> None:
        # Debian keeps the server's programs off the path.
        found = shutil.which(program) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        command = [found, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=OWNER, cwd=self.folder, stdout=subprocess.DEVNULL)


@contextmanager
def own_postgres(kept_in: Path | None = None) -> Iterator[Postgres]:
    """Its data is thrown away, unless there is a folder to keep it in for the next time."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch:
        server = Postgres(kept_in or Path(scratch), port)
        server.folder.mkdir(exist_ok=True)
        if OWNER:
            shutil.chown(server.folder, OWNER)
        if not (server.folder / "data").exists():
            server.run("initdb", "-U", "evalsite", "-A", "trust", "-E", "UTF8", "--locale", "C.UTF-8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.run("pg_ctl", "stop", "-m", "fast" if kept_in else "immediate")
