"""Cases under Iceberg, Delta and Comet, whose plans have nodes and metrics of their own."""

from functools import partial
from typing import Any

import aggregates
import scans
import tables
from cases.notation import case, reading, warm_case
from cases.settings import TWO_CORES
from model import Run

EXTENSIONS = "spark.sql.extensions"
SPARK_3: dict[str, Any] = {"spark": "3.5", **TWO_CORES}
ICEBERG = SPARK_3 | {
    "kind": "iceberg",
    "jars": ("org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.1",),
    EXTENSIONS: "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.type": "hadoop",
    "spark.sql.catalog.lake.warehouse": str(tables.WAREHOUSE),
}
DELTA = SPARK_3 | {
    "kind": "delta",
    "jars": ("io.delta:delta-spark_2.12:3.3.2", "io.delta:delta-storage:3.3.2"),
    EXTENSIONS: "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
COMET = SPARK_3 | {
    "jars": ("org.apache.datafusion:comet-spark-spark3.5_2.12:0.12.0",),
    "spark.plugins": "org.apache.spark.CometPlugin",
    "spark.shuffle.manager": "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
    "spark.memory.offHeap.enabled": "true",
    "spark.memory.offHeap.size": "2g",
}
FULL_TABLE = "clicks-fortnight"


def table(engine: dict[str, Any], source: str, properties: dict[str, str] | None = None) -> dict[str, Any]:
    """The entries for a job that starts from a new table with the rows of `source`."""
    setup = partial(tables.create, kind=engine["kind"], source=source, properties=properties or {})
    return engine | {"inputs": (source,), "setup": setup}


def merge_case(engine: dict[str, Any], source: str, merge_on_read: dict[str, str]) -> list[Run]:
    return warm_case(
        f"table-rewrite-{engine['kind']}",
        f"{engine['kind']}-refunds",
        tables.merge_refunds,
        table(engine, source) | {"source": source, "refunded": "page = 7 AND country = 7"},
        fixed=table(engine, source, merge_on_read),
        near_miss=table(engine, "clicks-week") | {"source": "clicks-week", "refunded": "country < 32"},
    )


CASES = [
    *merge_case(ICEBERG, FULL_TABLE, {"write.merge.mode": "merge-on-read"}),
    # Writing deletion vectors has a fixed cost that a smaller table does not repay.
    *merge_case(DELTA, "clicks", {"delta.enableDeletionVectors": "true"}),
    *case("table-rewrite-iceberg-delete", "iceberg-erasure", tables.delete_clicks, table(ICEBERG, FULL_TABLE)),
    *case("table-rewrite-delta-update", "delta-correction", tables.update_clicks, table(DELTA, FULL_TABLE)),
    *case(
        "small-files-iceberg",
        "iceberg-totals",
        tables.total_countries,
        # Iceberg checks a file's size once in 1000 rows, so this makes 1500 files.
        table(ICEBERG, "clicks-week", {"write.target-file-size-bytes": "1"}),
    ),
    *case(
        "comet-join-explosion", "click-pairs", aggregates.pair_clicks, COMET | reading("clicks-week", "clicks-sample")
    ),
    *case("comet-small-files", "comet-visit-counts", scans.count_visits, COMET | reading("visits-raw")),
]
