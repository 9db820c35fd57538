"""How a table of settings and arguments becomes runs."""

from collections.abc import Callable
from typing import Any

from cases.settings import TWO_CORES
from model import Run

FIELDS = ("job", "inputs", "setup", "spark", "jars", "fails_with", "rehearse")


def case(
    name: str,
    app: str,
    job: Callable[..., None],
    fault: dict[str, Any],
    **variants: dict[str, Any],
) -> list[Run]:
    """The faulty run and its variants, each given by how it differs from the fault.

    Keys that start with `spark.` are settings. Those in `FIELDS` are fields of the run.
    All others are arguments of the job.
    """
    runs = []
    for kind, changes in {"fault": {}, **variants}.items():
        table = {"job": job} | fault | changes
        log = f"{name}.{kind.replace('_', '-')}"
        runs.append(from_table("tests/logs/cases", log, app, table))
    return runs


def warm_case(
    name: str,
    app: str,
    job: Callable[..., None],
    fault: dict[str, Any],
    **variants: dict[str, Any],
) -> list[Run]:
    """A case on two cores whose near miss runs first, and so warms the JVM for the timed pair."""
    runs = case(name, app, job, TWO_CORES | fault, **variants)
    return sorted(runs, key=lambda run: not run.name.endswith(".near-miss"))


def reading(source: str, *others: str) -> dict[str, Any]:
    """The entries for a job that is told its main input as `source`."""
    return {"source": source, "inputs": (source, *others)}


def from_table(folder: str, name: str, app: str, table: dict[str, Any]) -> Run:
    """A value of None leaves the key out."""
    table = {key: value for key, value in table.items() if value is not None}
    conf = {key: table.pop(key) for key in list(table) if key.startswith("spark.")}
    own = {key: table.pop(key) for key in FIELDS if key in table}
    return Run(folder, name, app, args=table, conf=conf, **own)
