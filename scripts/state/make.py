"""Writes a state file with a released ignis, for the tests of later releases to open.

usage: make.py BINARY FOLDER

FOLDER gets the state, the logs that it was made from, and what that release said of it. The logs are
those of tests/logs under other names and times. Each word LEAKED in them stands for a secret.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# The state holds the address of its source, so that is a plain one.
LOGS = Path("/var/log/spark/apps")
FIRST_START_MS = 1_797_000_000_000
MODIFIED_SECONDS = 1_798_000_000
# Uneven, so that no job has a rhythm and none goes missing.
MINUTES_APART = [3, 4, 9]
SQL = "-- Monday's report\nSELECT * FROM orders WHERE email = 'LEAKED@example.com'"
FAULT, FIXED = "cases/data-skew.fault", "cases/data-skew.fixed"
USUAL = [f"series/usual-{number}" for number in range(1, 7)]

Event = dict[str, Any]


def events_of(name: str) -> list[Event]:
    text = subprocess.check_output(["zstd", "-dc", ROOT / f"tests/logs/{name}.zstd"], text=True)
    return [json.loads(line) for line in text.splitlines()]


class Fleet:
    def __init__(self, binary: str, home: Path) -> None:
        self.binary, self.home, self.count, self.clock = binary, home, 0, FIRST_START_MS
        lines = (ROOT / "tests/loopback.env").read_text().splitlines()
        self.variables = dict(line.split("=", 1) for line in lines if not line.startswith("#"))
        self.variables |= {"HOME": str(home), "IGNIS_WEBHOOK_URL": "http://127.0.0.1:9"}

    def add(self, job: str, events: list[Event], password: str = "LEAKEDold", ending: str = "") -> Path:
        self.count += 1
        self.clock += MINUTES_APART[self.count % len(MINUTES_APART)] * 60_000
        shift = 0
        for event in events:
            if event["Event"] == "SparkListenerEnvironmentUpdate":
                event["Spark Properties"]["spark.redis.auth"] = password
            elif event["Event"] == "SparkListenerApplicationStart":
                event |= {"App Name": job, "App ID": f"app-{self.count}"}
                shift = self.clock - event["Timestamp"]
        text = "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)
        if not ending:
            text = re.sub(r"(?<=:)17\d{11}\b", lambda time: str(int(time[0]) + shift), text)
        path = LOGS / f"app-{self.count}{ending}"
        path.write_text(text)
        if not ending:
            os.utime(path, (MODIFIED_SECONDS, MODIFIED_SECONDS))
        return path

    def run(self, *arguments: str) -> str:
        command = [self.binary, *arguments, "--state", "state.db"]
        return subprocess.check_output(command, cwd=self.home, env=self.variables, text=True)

    def poll(self) -> None:
        self.run("poll", "--log-dir", str(LOGS), "--cluster", "prod", "--textfile", "metrics.prom")


def with_sql(events: list[Event]) -> list[Event]:
    for event in events:
        if event["Event"] == "SparkListenerJobStart":
            event["Properties"].pop("callSite.short", None)
            event["Properties"]["spark.job.description"] = SQL
        elif event["Event"].endswith("SQLExecutionStart"):
            event["description"] = SQL
        elif "Stage Info" in event:
            event["Stage Info"]["Stage Name"] = "run at NativeMethodAccessorImpl.java:0"
    return events


def running_stream() -> list[Event]:
    events = events_of("cases/stream-lag.fault")
    last = max(index for index, event in enumerate(events) if event["Event"].endswith("QueryProgressEvent"))
    plan = {"nodeName": "Filter", "simpleString": "Filter (email#3 = LEAKED@example.com)", "children": []}
    start = "org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart"
    return [*events[: last + 1], {"Event": start, "executionId": 9999, "sparkPlanInfo": plan}]


def play(fleet: Fleet) -> None:
    fleet.poll()
    fleet.add("sql-report", with_sql(events_of(FAULT)))
    for name in USUAL:
        fleet.add("slower", events_of(name))
    fleet.add("slower", events_of("series/more-data"), password="LEAKEDnew")
    # Nothing listens, so these two findings stay in the outbox, and later ones wait behind them.
    fleet.poll()
    runs = {
        "new": [FAULT],
        "ongoing": [FAULT] * 4,
        "fading": [FAULT] * 4 + [FIXED],
        "resolved": [FAULT] * 4 + [FIXED] * 3,
        "accepted": USUAL + ["series/more-data"] * 6,
        "failed": ["cases/job-failed.fault"],
    }
    for job, names in runs.items():
        for name in names:
            fleet.add(job, events_of(name))
    fleet.add("stream", running_stream(), ending=".inprogress")
    fleet.poll()


def main() -> None:
    binary, folder = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    LOGS.mkdir(parents=True)
    try:
        with tempfile.TemporaryDirectory() as home:
            fleet = Fleet(binary, Path(home))
            play(fleet)
            (folder / "top.json").write_text(fleet.run("top", "--since", "100y", "--output", "json"))
            shutil.copy(fleet.home / "metrics.prom", folder)
            subprocess.check_call(["zstd", "-19qf", fleet.home / "state.db", "-o", folder / "state.db.zst"])
        names = sorted(path.name for path in LOGS.iterdir())
        archive = subprocess.check_output(["tar", "-c", "--owner=0", "--group=0", "-C", LOGS, *names])
        subprocess.run(["zstd", "-19qf", "--long=26", "-o", folder / "logs.tar.zst"], input=archive, check=True)
    finally:
        shutil.rmtree(LOGS)


if __name__ == "__main__":
    main()
