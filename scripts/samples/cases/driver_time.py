"""Cases of time that goes by outside useful tasks."""

import driver
from cases.notation import reading, warm_case
from cases.settings import TWO_EXECUTORS
from model import DATA

EXECUTOR_JAVA = "spark.executorEnv.JAVA_HOME"
OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"

CASES = [
    *warm_case(
        "executor-wait",
        "visitor-count",
        driver.count_visitors,
        {**reading("clicks-week", "slow-java"), "rounds": 4, **TWO_EXECUTORS, EXECUTOR_JAVA: str(DATA / "slow-java")},
        fixed={EXECUTOR_JAVA: None},
        near_miss={**reading("clicks-sample"), EXECUTOR_JAVA: None},
    ),
    *warm_case(
        "slow-planning",
        "page-features",
        driver.encode_pages,
        {**reading("clicks-tiny"), "pages": 600, "loop": True},
        fixed={"loop": False},
        near_miss={"pages": 40},
    ),
    *warm_case(
        "slow-planning-union",
        "shop-labels",
        driver.label_shops,
        {**reading("clicks-tiny"), "shops": 250, "loop": True},
        fixed={"loop": False},
        near_miss={"shops": 10},
    ),
    *warm_case(
        "slow-listing",
        "store-report",
        driver.report_stores,
        {
            **reading("clicks-by-store"),
            "whole_table": True,
            # Halves the log, which has a task for every folder.
            "spark.eventLog.includeTaskMetricsAccumulators": "false",
        },
        fixed={"whole_table": False},
        near_miss=reading("clicks-by-store-sample"),
    ),
    *warm_case(
        "slow-commit",
        "shop-publisher",
        driver.publish_shops,
        {
            **reading("clicks-sample"),
            "shops": 400,
            "jars": ("ObjectStore.java",),
            "spark.hadoop.fs.store.impl": "demo.ObjectStore",
            OVERWRITE_MODE: "dynamic",
        },
        # No staging folder to move partitions out of, and tasks do the remaining renames.
        fixed={OVERWRITE_MODE: None, "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2"},
        near_miss={"shops": 20},
    ),
    *warm_case(
        "large-result-driver",
        "campaign-totals",
        driver.total_campaigns,
        {**reading("clicks-week"), "on_driver": True},
        fixed={"on_driver": False},
        near_miss=reading("clicks-tiny"),
    ),
]
