"""Reads the Prometheus rule file, and rewrites its expressions for Grafana."""

import re
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
RULES: list[dict[str, Any]] = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"][0]["rules"]
RECORDS: dict[str, str] = {rule["record"]: rule["expr"] for rule in RULES if "record" in rule}
MATCHERS = r"(?:\{([^}]*)\})?"


def narrow(expression: str, matchers: str, metrics: str = r"ignis_\w+") -> str:
    """Adds label matchers to the selectors of the metrics that match a pattern."""

    def narrowed(selector: re.Match[str]) -> str:
        return selector[1] + "{" + ", ".join(filter(None, [matchers, selector[2]])) + "}"

    return re.sub(rf"\b({metrics}){MATCHERS}", narrowed, expression)


def inline(expression: str) -> str:
    """Spells out recording rules, so that Grafana works with a Prometheus that has not loaded them."""

    def definition(selector: re.Match[str]) -> str:
        body = inline(RECORDS[selector[1]])
        if selector[2]:
            assert selector[2].startswith("rule="), "only a matcher on `rule` can be moved inside"
            body = narrow(body, selector[2], metrics=r"ignis_job_finding\w+")
        return f"({body})"

    return " ".join(re.sub(rf"(ignis:[\w:]+){MATCHERS}", definition, expression).split())
