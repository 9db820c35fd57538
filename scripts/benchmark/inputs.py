"""Makes the benchmark's logs out of the project's real ones. Each is made once and then reused."""

import functools
import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import zstandard

from harness import CASES, ROOT, SAMPLES, spark_home

WORK: Path = ROOT / "target/benchmark"
IDS = re.compile(rb'("(?:Stage ID|Job ID|executionId)":|"spark.sql.execution.id":")(\d+)')
STAGE_LIST = re.compile(rb'"Stage IDs":\[([\d,]*)\]')
TIMES = re.compile(rb"\b179\d{10}\b")


def made_once(make: Callable[[Path], None]) -> Callable[[], Path]:
    @functools.wraps(make)
    def path() -> Path:
        target = WORK / make.__name__
        if not target.exists():
            scratch = WORK / "unfinished"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            make(scratch / target.name)
            (scratch / target.name).rename(target)
        return target

    return path


def lines_of(log: Path) -> list[bytes]:
    with zstandard.open(log) as file:
        lines: list[bytes] = file.read().splitlines(keepends=True)
    return lines


def write(path: Path, lines: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(lines)


def repeated(lines: list[bytes], count: int) -> Iterator[bytes]:
    """One application that does the work of `lines` `count` times over, with new ids and times."""
    first = next(n for n, line in enumerate(lines) if b"ExecutionStart" in line[:90] or b"JobStart" in line[:40])
    body = b"".join(line for line in lines[first:] if b"ApplicationEnd" not in line[:50])
    times = [int(found) for found in TIMES.findall(body)]
    length = max(times) - min(times)

    def round_of(number: int) -> bytes:
        def shift(ids: bytes) -> bytes:
            return b",".join(b"%d" % (int(each) + 1000 * number) for each in ids.split(b",") if each)

        text = IDS.sub(lambda found: found[1] + shift(found[2]), body)
        text = STAGE_LIST.sub(lambda found: b'"Stage IDs":[%s]' % shift(found[1]), text)
        return TIMES.sub(lambda found: b"%d" % (int(found[0]) + length * number), text)

    yield from lines[:first]
    yield from map(round_of, range(count))
    yield event("ApplicationEnd", {"Timestamp": min(times) + length * count})


def event(kind: str, fields: dict[str, object]) -> bytes:
    return json.dumps({"Event": f"SparkListener{kind}", **fields}, separators=(",", ":")).encode() + b"\n"


def synthetic(name: str, start: int, stages: int, tasks: int) -> Iterator[bytes]:
    """A bare log on eight cores, in which every stage has its own call site and one slow task."""
    yield event("ApplicationStart", {"App Name": name, "App ID": f"app-{name}-{start}", "Timestamp": start})
    yield event("ExecutorAdded", {"Timestamp": start, "Executor ID": "1", "Executor Info": {"Total Cores": 8}})
    clock = start
    for stage in range(stages):
        info = {"Stage ID": stage, "Stage Name": f"map at job.py:{stage}", "Submission Time": clock}
        yield event("StageSubmitted", {"Stage Info": info})
        for task in range(tasks):
            millis = 9000 if task == tasks - 1 else 100 + task * 7919 % 97
            clock += 20
            times = {"Task ID": task, "Launch Time": clock, "Executor ID": "1", "Finish Time": clock + millis}
            metrics = {"Executor Run Time": millis, "Input Metrics": {"Records Read": millis}}
            yield event("TaskEnd", {"Stage ID": stage, "Task Info": times, "Task Metrics": metrics})
        clock += 9000
        yield event("StageCompleted", {"Stage Info": {**info, "Completion Time": clock}})
    yield event("ApplicationEnd", {"Timestamp": clock})


@made_once
def tasks(path: Path) -> None:
    write(path, repeated(lines_of(CASES / "many-partitions.fault.zstd"), 5))


@made_once
def plans(path: Path) -> None:
    cases = ["recomputation.fault", "missed-broadcast.fixed", "data-skew.fixed"]
    logs = [[line for line in lines_of(CASES / f"{case}.zstd") if b"ListenerTask" not in line[:30]] for case in cases]
    write(path, repeated(max(logs, key=lambda lines: sum(map(len, lines))), 1500))


def bare(name: str, stage_count: int, task_count: int) -> Callable[[], Path]:
    def make(path: Path) -> None:
        write(path, synthetic("bare", 0, stage_count, task_count))

    make.__name__ = name
    return made_once(make)


@made_once
def small_logs(path: Path) -> None:
    """2,000 copies of the sample logs, as runs of 200 jobs, compressed at Spark's level."""
    path.mkdir()
    samples = [(log.stem.encode(), b"".join(lines_of(log))) for log in sorted(SAMPLES.iterdir())]
    for number in range(2000):
        old_id, text = samples[number % len(samples)]
        text = text.replace(old_id, b"app-%d" % number).replace(b'"App Name":"', b'"App Name":"j%d-' % (number % 200))
        (path / f"app-{number}.zstd").write_bytes(zstandard.compress(text, 1))


@made_once
def fleet(path: Path) -> None:
    """100,000 runs of 5,000 jobs, one a day each."""
    path.mkdir()
    now = int(time.time() * 1000)
    for number in range(100_000):
        start = now - (number // 5000 + 1) * 86_400_000 + 43_200_000
        write(path / f"app-{number}", synthetic(f"j{number % 5000}", start, 1, 4))


def encodings(plain: Path) -> dict[str, Path]:
    """The log in every codec."""
    copy = WORK / f"{plain.name}-{plain.stat().st_size}"
    files = {codec: Path(f"{copy}.{codec}") for codec in ["zstd", "lz4", "snappy", "lzf", "gz", "bz2"]}
    if not files["bz2"].exists():
        copy.unlink(missing_ok=True)
        copy.symlink_to(plain.resolve())
        compress = Path(__file__).with_name("Compress.java")
        env = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1"}
        subprocess.run(["java", "-cp", f"{spark_home('3.5')}/jars/*", compress, copy], env=env, check=True)
        for codec, program in [("zstd", "zstd"), ("gz", "gzip"), ("bz2", "bzip2")]:
            with plain.open("rb") as source, files[codec].open("wb") as target:
                subprocess.run([program, "-1"], stdin=source, stdout=target, check=True)
    return {"plain": plain, **files}


def ten_times(plain: Path) -> Path:
    target = WORK / f"{plain.name}-{plain.stat().st_size}-tenfold.zstd"
    if not target.exists():
        with zstandard.open(target.with_suffix(".part"), "wb", zstandard.ZstdCompressor(level=1)) as file:
            for piece in repeated(plain.read_bytes().splitlines(keepends=True), 10):
                file.write(piece)
        target.with_suffix(".part").rename(target)
    return target
