"""What ignis concluded, in forms that can be compared between sources."""

import re
import subprocess
from pathlib import Path

import requests

from harness import ignis, reports

SERIES = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def verdicts(home, *args, **env):
    """Each application's findings and totals, as `analyze` reports them."""
    found = reports(home, *args, **env)
    by_id = {
        report["app_id"]: {
            "findings": [(f["rule"], f["severity"], f["message"], f["cost"]) for f in report["findings"]],
            "summary": report["summary"],
            "complete": report["complete"],
        }
        for report in found
    }
    assert len(by_id) == len(found) > 0
    return by_id


def poll(home, *args, **env):
    """The metrics after one pass that went well."""
    done = ignis(home, "poll", "--textfile", "ignis.prom", *args, **env)
    assert done.returncode == 0, done.stdout + done.stderr
    return (Path(home) / "ignis.prom").read_text()


def scrape(url):
    return requests.get(f"{url}/metrics").text


def series(metrics, name, **labels):
    """The labels and value of each series of that name that has these labels."""
    parsed = (SERIES.fullmatch(line) for line in metrics.splitlines() if not line.startswith("#"))
    named = ((dict(LABEL.findall(match[2] or "")), float(match[3])) for match in parsed if match and match[1] == name)
    return [(found, value) for found, value in named if labels.items() <= found.items()]


def total(metrics, name, **labels):
    return sum(value for _, value in series(metrics, name, **labels))


def analyzed(metrics, **labels):
    return total(metrics, "ignis_applications_analyzed_total", **labels)


def job_series(metrics):
    """The series of every job, without the label that says where its logs were read."""
    lines = sorted(
        re.sub(r'cluster="[^"]*",', "", line) for line in metrics.splitlines() if line.startswith("ignis_job_")
    )
    assert lines
    return lines


def assert_well_formed(metrics):
    lint = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True, check=False)
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")


def assert_absent(secrets, *outputs, home):
    """No secret is in any output, in the state or in the metrics file."""
    state = [path for path in (home / ".local").rglob("*") if path.is_file()]
    assert state
    contents = [path.read_bytes() for path in [*state, *home.glob("*.prom")]] + [text.encode() for text in outputs]
    assert [secret for secret in secrets if any(secret.encode() in content for content in contents)] == []
