"""What the benchmarks share: their data, and how they time and measure."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

import duckdb

MILLPOND = "target/release/millpond"
DATA = Path("target/bench-data")


def uniform(seed: int) -> str:
    """SQL for a double in [0, 1) that depends only on the row number `i` and the seed."""
    return f"((hash(i * 1000 + {seed}) >> 11) / 9007199254740992.0)"


def whole(seed: int, low: int, high: int) -> str:
    """SQL for an integer from `low` to `high`."""
    return f"({low} + floor({uniform(seed)} * {high - low + 1})::BIGINT)"


def choice(seed: int, words: list[str]) -> str:
    """SQL for one of the words."""
    return f"{words}[{whole(seed, 1, len(words))}]"


def generate(name: str, columns: dict[str, str], rows: int, options: str = "") -> Path:
    """Writes a file of these SQL expressions, unless it is there already."""
    path = DATA / f"{rows}-{name}"
    if not path.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        select = ", ".join(f'{value} AS "{column}"' for column, value in columns.items())
        draft = DATA / f"draft-{name}"
        duckdb.sql(f"COPY (SELECT {select} FROM range({rows}) t(i)) TO '{draft}' {options}")
        draft.rename(path)
    return path


def median_seconds(runs: int, *jobs: Callable[[], object]) -> list[float]:
    """Each job's median time. The jobs take turns, after one round that is not counted."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(runs + 1):
        for job, own in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            own.append(time.perf_counter() - started)
    return [statistics.median(own[1:]) for own in times]


def run(*command: str | Path) -> str:
    """A command's standard output."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed: {done.stderr}")
    return done.stdout


def peak_megabytes(*command: str | Path, stdin: IO[bytes] | None = None) -> float:
    """The most memory that a command has resident, by Linux's own high-water mark."""
    process = subprocess.Popen(
        command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak = 0
    # The figure that `wait4` gives would include this process, which the child was forked from.
    while os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peak = int(line.split()[1])
        time.sleep(0.002)
    if process.wait() != 0:
        raise RuntimeError(f"{command} failed")
    return peak * 1024 / 1e6
