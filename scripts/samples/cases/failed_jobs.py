"""Cases of a job that fails, by the cause that its log shows."""

from collections.abc import Callable
from typing import Any

import errors
from cases.notation import case
from cases.settings import SMALL_HEAP, TWO_CORES, TWO_EXECUTORS
from model import DATA, Run
from stand_ins import SITE_PACKAGES

SHORT_OF_MEMORY = {"inputs": ("clicks-sample", "clicks-week"), **TWO_EXECUTORS, **SMALL_HEAP}


def failure(
    name: str, app: str, job: Callable[..., None], fails_with: str, table: dict[str, Any] | None = None
) -> list[Run]:
    usual = {"inputs": ("clicks-sample",), "fails_with": fails_with, **TWO_CORES}
    return case(f"failure-{name}", app, job, usual | (table or {}))


CASES = [
    *failure(
        "chained",
        "currency-check",
        errors.look_up_currencies,
        "has no currency",
        # A simplified traceback leaves the cause out.
        {"checked": True, "spark.sql.execution.pyspark.udf.simplifiedTraceback.enabled": "false"},
    ),
    *failure("key-error", "currency-lookup", errors.look_up_currencies, "KeyError", {"checked": False}),
    *failure("query-context", "page-rates", errors.divide_columns, "DIVIDE_BY_ZERO"),
    *failure("sql-context", "campaign-filter", errors.cast_in_sql, "CAST_INVALID_INPUT"),
    *failure("worker-crash", "native-scoring", errors.score_natively, "crashed"),
    *failure("folder", "click-pricing", errors.price_clicks, "ZeroDivisionError", {"package": "pyspark_jobs"}),
    *failure(
        "wheel",
        "click-billing",
        errors.price_clicks,
        "ZeroDivisionError",
        {
            "package": "acme_billing",
            "inputs": ("clicks-sample", "venv"),
            "spark.executorEnv.PYTHONPATH": str(DATA / "venv" / SITE_PACKAGES),
        },
    ),
    *failure(
        "collect-list",
        "monthly-pages",
        errors.list_bodies,
        "failed 2 times",
        SHORT_OF_MEMORY | {"spark.task.maxFailures": "2"},
    ),
    *failure("broadcast", "page-lookup", errors.broadcast_bodies, "Not enough memory to build", SHORT_OF_MEMORY),
    *failure("driver-memory", "page-download", errors.collect_bodies, "OutOfMemoryError", SHORT_OF_MEMORY),
]
