"""The peak resident memory of `millpond load`, on inputs that strain it, beside `--memory`."""

import shutil
from pathlib import Path

from common import DATA, MILLPOND, peak_megabytes

OUTPUT = DATA / "output"
MEBIBYTE = 1 << 20


def inputs() -> dict[str, Path]:
    folder = DATA / "memory"
    short, long, many = folder / "short.csv", folder / "long.csv", folder / "many"
    if not folder.exists():
        many.mkdir(parents=True)
        short.write_text("a,b\n" + "".join(f"{n % 10},{n % 7}\n" for n in range(70)) * 143_000)
        with long.open("w") as file:
            file.write("id,body\n")
            file.writelines(f"{n},{'word ' * 600_000}\n" for n in range(100))
        for n in range(100_000):
            (many / f"{n}.csv").write_text(f"id,name\n{2 * n},first\n{2 * n + 1},second\n")
    return {
        "ten million rows of four bytes": short,
        "100 rows of 3 MB": long,
        "100,000 files": many,
    }


def main() -> None:
    print("| Input | `--memory`, MiB | First load, MiB | The same command again, MiB |")
    print("|---|--:|--:|--:|")
    for name, path in inputs().items():
        for limit in 256, 64:
            shutil.rmtree(OUTPUT, ignore_errors=True)
            load: list[str | Path] = [MILLPOND, "load", path, "--to", OUTPUT / "one.db"]
            peaks = [peak_megabytes(*load, f"--memory={limit}MB") * 1e6 / MEBIBYTE for _ in "12"]
            print(f"| {name} | {limit} | {peaks[0]:.0f} | {peaks[1]:.0f} |")
    shutil.rmtree(OUTPUT)


if __name__ == "__main__":
    main()
