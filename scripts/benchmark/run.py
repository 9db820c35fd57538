"""Times every command, endpoint, codec and source. `scripts/bench` starts this."""

import argparse
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

import harness
import inputs
import stores
from harness import BINARY, SAMPLES
from inputs import WORK
from measure import Timing, command, heading, row, run, timed

STATE = WORK / "state.db"


def forget() -> None:
    for file in WORK.glob("state.db*"):
        file.unlink()


def analyze(log: Path, runs: int = 5) -> Timing:
    return command([BINARY, "analyze", log, "--output", "json"], runs)


def compare_with_peers(log: Path, ours: Timing, options: argparse.Namespace) -> None:
    if options.duckdb:
        row("DuckDB, the same file", command([*shlex.split(options.duckdb), log]), ("ignis", ours))
    if options.python_ignis and log.suffix != ".zstd":
        row("Python spark-ignis, the same file", command([options.python_ignis, "analyze", log], 3), ("ignis", ours))


def codecs(options: argparse.Namespace) -> None:
    plain = options.large or inputs.tasks()
    heading(f"One log of tasks, {plain.stat().st_size / 1e6:.0f} MB")
    timings = {}
    for codec, log in inputs.encodings(plain).items():
        log = options.large_zstd if codec == "zstd" and options.large_zstd else log
        timings[codec] = row(f"`analyze`, {codec}", analyze(log, 1 if codec == "bz2" else 9))
        if codec in ("plain", "zstd"):
            compare_with_peers(log, timings[codec], options)
        if codec == "zstd":
            row("`zstd -t`, the same file", command(["zstd", "-t", log]), ("ignis", timings[codec]))
    row("`analyze -`, plain", command([BINARY, "analyze", "-"], stdin=plain))
    row("`analyze --output html`, plain", command([BINARY, "analyze", plain, "--output", "html"]))
    row("`follow`, plain", command([BINARY, "follow", plain]))
    row("`compare` with itself, plain", command([BINARY, "compare", plain, plain]))
    row("`analyze`, ten times the log, zstd", analyze(inputs.ten_times(plain), 3), ("once", timings["zstd"]))


def shapes(options: argparse.Namespace) -> None:
    heading("Other shapes of log, plain")
    for log in [inputs.plans(), *options.also]:
        name = "plans and stages, no tasks" if log == inputs.plans() else f"`{log.name}`"
        compare_with_peers(log, row(f"{name}, {log.stat().st_size / 1e6:.0f} MB", analyze(log)), options)
    for what, small, large in [
        ("tasks in one stage", (1, 100_000), (1, 1_000_000)),
        ("stages", (10_000, 4), (100_000, 4)),
    ]:
        tenth = row(f"{max(small):,} {what}", analyze(inputs.bare(f"bare-{small[0]}-{small[1]}", *small)()))
        row(f"{max(large):,} {what}", analyze(inputs.bare(f"bare-{large[0]}-{large[1]}", *large)()), ("a tenth", tenth))


def small(_: argparse.Namespace) -> None:
    heading("One small log")
    log, report = min(SAMPLES.iterdir()), WORK / "report.json"
    for output in ["terminal", "json", "html"]:
        row(f"`analyze --output {output}`", command([BINARY, "analyze", log, "--output", output], 31))
    run([BINARY, "analyze", log, "--save", report])
    row("`notify slack --dry-run`", command([BINARY, "notify", "slack", "--dry-run"], 31, stdin=report))
    row("`check`", command([BINARY, "check", "--log-dir", SAMPLES], 31))
    row("`rules`", command([BINARY, "rules"], 31))


def sources(_: argparse.Namespace) -> None:
    heading("A first pass over 2,000 small logs")
    logs = inputs.small_logs()
    poll = [BINARY, "poll", "--state", STATE]
    floor = row("`zstd -t` over the files", command(["zstd", "-tq", *logs.iterdir()]))
    row("`poll --log-dir`", command([*poll, "--log-dir", logs], prepare=forget), ("`zstd -t`", floor))

    shutil.rmtree(WORK / "minio", ignore_errors=True)
    with stores.minio(WORK / "minio", "benchmark", "benchmark-secret") as minio:
        minio.create("logs", {log.name: log.read_bytes() for log in logs.iterdir()})
        row("`poll --log-dir s3://`, MinIO", command([*poll, "--log-dir", "s3://logs"], 3, forget, env=minio.env))

    with harness.history_server(logs) as server:
        api = f"{server}/api/v1/applications"
        harness.until(lambda: len(requests.get(api).json()) == 2000, "the listing", 900)
        # One curl for each of the two connections that ignis uses.
        curls = [["curl", "-sf", f"{api}/app-[{first}-1999:2]/logs"] for first in (0, 1)]

        def download() -> None:
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda curl: subprocess.run(curl, stdout=subprocess.DEVNULL, check=True), curls))

        download()
        bare = row("bare `/logs` downloads, two at a time", timed(download, 3))
        row("`poll --history-server`", command([*poll, "--history-server", server], 3, forget), ("downloads", bare))


def fleet(_: argparse.Namespace) -> None:
    heading("100,000 runs of 5,000 jobs in the state")
    logs = inputs.fleet()
    source = ["--log-dir", logs, "--state", STATE]
    forget()
    row("the first `poll`", timed(lambda: run([BINARY, "poll", *source]), 1))
    listing = row("the bare listing (`find -printf`)", command(["find", logs, "-printf", "%p %s %T@\n"]))
    row("`poll` that finds nothing new", command([BINARY, "poll", *source]), ("the listing", listing))
    textfile = command([BINARY, "poll", *source, "--textfile", WORK / "metrics.prom"])
    row("the same with `--textfile`", textfile, ("the listing", listing))
    for line in ["top", "history j7", "digest", "poll --dry-run --since 1s"]:
        row(f"`{line}`", command([BINARY, *line.split(), *source]))

    port = harness.free_port()
    serve = [BINARY, "serve", *source, "--listen", f"127.0.0.1:{port}", "--interval", "1ms"]
    with harness.running(serve, port, cwd=WORK, env=harness.environment(WORK)) as service:
        url = f"http://127.0.0.1:{port}"
        run_id = requests.get(f"{url}/api/v1/job?job=j7").json()["runs"][0]["id"]
        for path in ["metrics", "", "?since=all", "job?job=j7", f"runs/{run_id}", "status", "api/v1/jobs"]:

            def fetch(path: str = path) -> None:
                requests.get(f"{url}/{path}").raise_for_status()

            row(f"`GET /{path.replace(run_id, 'ID')}`, passes running without a pause", timed(fetch, 21))
        peak = next(text for text in Path(f"/proc/{service.pid}/status").read_text().splitlines() if "VmHWM" in text)
        print(f"| `serve` through all of these | | {int(peak.split()[1]) / 1000:.0f} MB | |")


def main() -> None:
    sections = {section.__name__: section for section in [codecs, shapes, small, sources, fleet]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(sections)}; all by default")
    parser.add_argument("--large", type=Path, help="a large plain log, in place of the generated one")
    parser.add_argument("--large-zstd", type=Path, help="the same log as Spark compressed it")
    parser.add_argument("--also", type=Path, action="append", default=[], help="a further plain log (repeatable)")
    parser.add_argument("--duckdb", help="a command that runs a DuckDB query on the log that is appended to it")
    parser.add_argument("--python-ignis", help="the `ignis` program of the Python spark-ignis")
    options = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    for name in options.sections or sections:
        sections[name](options)


if __name__ == "__main__":
    main()
