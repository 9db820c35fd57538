#!/usr/bin/env python3
"""Writes the dashboards and Grafana's alert rules. Needs PyYAML."""

import argparse
import json
import re
import sys
from typing import Any

import yaml

from boards import DASHBOARDS
from promql import ROOT, RULES, inline

# As in deploy/grafana/datasources/ignis.yml.
DATASOURCE_UID = "ignis-prometheus"
HEADER = "# Made from deploy/prometheus/alerts.yml by scripts/monitoring/generate.py.\n"


def grafana_rule(rule: dict[str, Any]) -> dict[str, Any]:
    query = {"refId": "A", "expr": inline(rule["expr"]), "instant": True, "range": False}
    # As in Prometheus, every series that the query returns is an alert. None has a negative value.
    condition = {
        "refId": "B",
        "type": "threshold",
        "expression": "A",
        "conditions": [{"evaluator": {"type": "gt", "params": [-1]}}],
    }
    return {
        "uid": re.sub(r"(?<!^)(?=[A-Z])", "-", rule["alert"]).lower(),
        "title": rule["alert"],
        "condition": "B",
        "data": [
            {
                "refId": "A",
                "datasourceUid": DATASOURCE_UID,
                "relativeTimeRange": {"from": 600, "to": 0},
                "model": query,
            },
            {"refId": "B", "datasourceUid": "__expr__", "relativeTimeRange": {"from": 0, "to": 0}, "model": condition},
        ],
        "for": rule.get("for", "0s"),
        "noDataState": "OK",
        "execErrState": "Error",
        "labels": rule["labels"],
        "annotations": rule["annotations"],
    }


def files() -> dict[str, str]:
    rules = [grafana_rule(rule) for rule in RULES if "alert" in rule]
    alerting = {"apiVersion": 1, "groups": [{"name": "ignis", "folder": "ignis", "interval": "1m", "rules": rules}]}
    return {
        "deploy/grafana/alerting/ignis.yml": HEADER + yaml.safe_dump(alerting, sort_keys=False, width=120),
        **{f"dashboards/{board['uid']}.json": json.dumps(board, indent=2) + "\n" for board in DASHBOARDS},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    check = parser.parse_args().check
    for name, text in files().items():
        path = ROOT / name
        if not check:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            sys.exit(f"{name} is out of date: run scripts/monitoring/generate.py")


if __name__ == "__main__":
    main()
