"""`millpond load` beside mssql-python, into a listener that discards the rows, and beside its own
load into SQLite. It times the client's side only. It needs `sqlite3`."""

import argparse
import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import mssql_python
import polars as pl

from common import MILLPOND, generate, peak_megabytes, run
from load import CREATE_FACTS, FACTS, OUTPUT, Job, medians, sqlite_job

# Each of the file's types in SQL Server, and in Polars.
TYPES: dict[str, tuple[str, pl.DataType]] = {
    "bigint": ("bigint", pl.Int64()),
    "date": ("date", pl.Date()),
    "double precision": ("float", pl.Float64()),
    "smallint": ("smallint", pl.Int16()),
    "text": ("nvarchar(50)", pl.String()),
    "timestamp": ("datetime2", pl.Datetime("us")),
}
DEFINITIONS = ", ".join(f"{name} {TYPES[kind][0]}" for name, (kind, _) in FACTS.items())
SCHEMA = pl.Schema({name: TYPES[kind][1] for name, (kind, _) in FACTS.items()})
# The fifteen bigint columns take this much alone.
LEAST_BYTES_IN_A_ROW = 15 * 8


class Listener:
    """The tests' TDS server, with a database for the loads. It ends when this process does."""

    def __init__(self, program: Path) -> None:
        self.process = subprocess.Popen(
            [program, "--discard"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        server = self.read_line()
        with mssql_python.connect(server, autocommit=True) as master:
            master.execute("CREATE DATABASE bench")
        self.target = f"{server};Database=bench"

    def read_line(self) -> str:
        assert self.process.stdout
        return str(self.process.stdout.readline().strip())

    def bulk_bytes(self) -> int:
        print(file=self.process.stdin, flush=True)
        return int(self.read_line())

    def job(self, send: Callable[[], int]) -> Job:
        """No row is kept to count, so the client's own count holds if enough bytes have come."""
        bytes_before = rows = 0

        def prepare() -> None:
            nonlocal bytes_before
            with mssql_python.connect(self.target, autocommit=True) as connection:
                for table in ("facts", "millpond_record"):
                    connection.execute(f"DROP TABLE IF EXISTS {table}")
                connection.execute(f"CREATE TABLE facts ({DEFINITIONS})")
            bytes_before = self.bulk_bytes()

        def work() -> None:
            nonlocal rows
            rows = send()

        def count() -> int:
            return min(rows, (self.bulk_bytes() - bytes_before) // LEAST_BYTES_IN_A_ROW)

        return Job(prepare, work, count)


def bulk_copy(target: str, path: Path, as_arrow: bool) -> int:
    """Polars parses the file on every core, and the rows go as one batch in the largest packets."""
    frame = pl.read_csv(path, separator="|", schema=SCHEMA)
    with mssql_python.connect(f"{target};PacketSize=32767", autocommit=True) as connection:
        if as_arrow:
            connection.cursor().bulkcopy_arrow("facts", frame, timeout=0)
        else:
            connection.cursor().bulkcopy("facts", frame.iter_rows(), timeout=0)
    return frame.height


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the reference file")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--programs", type=Path, default=Path(MILLPOND).parent, help="the folder of the binaries"
    )
    arguments = parser.parse_args()
    rows, runs, programs = arguments.rows, arguments.runs, arguments.programs

    values = {name: sql for name, (_, sql) in FACTS.items()}
    facts = generate("facts.csv", values, rows, "(DELIMITER '|')")
    load: list[str | Path] = [programs / "millpond", "load", facts, "--table", "facts", "--to"]
    listener = Listener(programs / "tds-server")
    ours, tuples, arrow, sqlite = medians(
        runs,
        rows,
        listener.job(lambda: int(json.loads(run(*load, listener.target, "--json"))["loaded"])),
        listener.job(lambda: bulk_copy(listener.target, facts, as_arrow=False)),
        listener.job(lambda: bulk_copy(listener.target, facts, as_arrow=True)),
        sqlite_job("facts", CREATE_FACTS, *load, OUTPUT / "one.db"),
    )
    print(f"{facts.stat().st_size / 1e6:.0f} MB\n")
    print("| Peer | Millpond, s | Peer, s | Ratio | Target |\n|---|--:|--:|--:|--:|")
    for name, theirs, target in [
        ("mssql-python's `bulkcopy`", tuples, "2"),
        ("mssql-python's `bulkcopy_arrow`", arrow, ""),
        ("Millpond into a SQLite table", sqlite, "1"),
    ]:
        print(f"| {name} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f} | {target} |")
    resident = peak_megabytes(*load, listener.target, "--batch-size", "1250000")
    print(f"\nresident: {resident:.0f} MB with batches of 1.25 million rows")
    shutil.rmtree(OUTPUT)


if __name__ == "__main__":
    main()
