"""Runs tiny queries on a real Spark and stores their final plans as tests/plans/spark-VERSION.json.

usage: PYTHON make.py

The Spark is the PySpark that PYTHON imports. Spark 2.4 and 3.0 need Java 8 in JAVA_HOME, and Spark 2.4
needs Python 3.7, so this file keeps to what Python 3.7 can run.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pyspark
from pyspark.sql import DataFrame, SparkSession, Window, functions

PLANS = Path(__file__).resolve().parents[2] / "tests/plans"
VERSION = ".".join(pyspark.__version__.split(".")[:2])
# The job property that tells which query a job belongs to.
QUERY = "plans.query"
LITERAL = "LITERAL"
ORDERS = "id long, customer_id int, InnerId int, amount double, tags array<string>, updated_at timestamp, day string"
CUSTOMERS = "customer_id int, InnerId int, region string, low double, high double"


def start(data: Path) -> SparkSession:
    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="127.0.0.1",
        PYSPARK_PYTHON=sys.executable,
    )
    (data / "events").mkdir()
    settings = {
        "master": "local[2]",
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
        "eventLog.enabled": "true",
        "eventLog.dir": (data / "events").as_uri(),
        "eventLog.compress": "false",
        "eventLog.rolling.enabled": "false",
        "sql.warehouse.dir": (data / "warehouse").as_uri(),
        "sql.shuffle.partitions": "4",
        # Tables this small would be broadcast in every join.
        "sql.autoBroadcastJoinThreshold": "-1",
    }
    builder = SparkSession.builder.appName("plans")
    for key, value in settings.items():
        builder = builder.config(f"spark.{key}", value)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def write_tables(spark: SparkSession, data: Path) -> None:
    """Every query finds rows in these: adaptive execution takes empty branches out of a plan."""
    days, regions = [LITERAL, "monday", "tuesday"], [LITERAL, "north"]
    first = datetime.fromisoformat("2026-01-01T00:00:00+00:00")
    orders = [(n, n % 10, n % 5, float(n), ["a", "b"], first + timedelta(hours=n), days[n % 3]) for n in range(60)]
    customers = [(n, n % 5, regions[n % 2], n * 5.0, n * 5.0 + 20) for n in range(8)]
    spark.createDataFrame(orders, ORDERS).write.partitionBy("day").parquet(f"{data}/orders")
    spark.createDataFrame(customers, CUSTOMERS).write.parquet(f"{data}/customers")
    spark.createDataFrame(customers, CUSTOMERS).write.csv(f"{data}/customers_csv", header=True)


def queries(spark: SparkSession, data: Path) -> dict[str, DataFrame]:
    """Every query but `write`."""
    orders = spark.read.parquet(f"{data}/orders")
    customers = spark.read.parquet(f"{data}/customers")
    same_customer = orders.customer_id == customers.customer_id
    in_range = orders.amount.between(customers.low, customers.high)
    by_customer = Window.partitionBy("customer_id")
    ranked = orders.withColumn("rank", functions.row_number().over(by_customer.orderBy("updated_at")))
    distincts = [functions.countDistinct(column) for column in ("customer_id", "InnerId", "amount")]
    double = functions.udf(lambda amount: amount * 2, "double")

    return {
        "inner_sort_merge": orders.join(customers, "customer_id"),
        "full_outer": orders.join(customers, "InnerId", "full_outer"),
        "left_broadcast": orders.join(functions.broadcast(customers), "customer_id", "left"),
        "left_semi": orders.join(customers, "customer_id", "left_semi"),
        "left_anti": orders.join(customers, "customer_id", "left_anti"),
        "right_outer": orders.join(customers, "customer_id", "right_outer"),
        "shuffled_hash": orders.join(customers.hint("shuffle_hash"), "customer_id"),
        "two_keys": orders.join(customers, ["customer_id", "InnerId"]),
        "cast_key": orders.join(customers, orders.id == customers.customer_id),
        "join_with_condition": orders.join(customers, same_customer & (orders.amount > customers.low)),
        "nested_loop": orders.join(functions.broadcast(customers), in_range),
        "cartesian": orders.crossJoin(customers),
        "window_partitioned": ranked,
        "window_global": orders.withColumn("rank", functions.row_number().over(Window.orderBy("updated_at"))),
        "window_unordered": orders.withColumn("total", functions.sum("amount").over(by_customer)),
        "top_n": ranked.where("rank = 1"),
        "aggregate": orders.groupBy("customer_id").agg(functions.sum("amount")),
        "count_distincts": orders.agg(*distincts),
        "explode": orders.select("id", functions.explode("tags").alias("tag")),
        "repartition_number": orders.repartition(5),
        "repartition_column": orders.repartition("customer_id"),
        "repartition_one": orders.repartition(1),
        "coalesce_one": orders.coalesce(1),
        "sort": orders.orderBy("amount"),
        "pruned_scan": orders.where(orders.day == LITERAL),
        "filtered_scan": customers.where(customers.region == LITERAL),
        "csv_scan": spark.read.csv(f"{data}/customers_csv", schema=CUSTOMERS, header=True),
        # No other query reads these columns alone, so the cache stays out of their plans.
        "cached_scan": orders.select("id", "customer_id", "amount").cache().where("amount > 10"),
        "python_udf": orders.select("id", double("amount").alias("doubled")),
    }


def plan_hash_join(spark: SparkSession, join: DataFrame) -> None:
    """Spark 2.4 has no hint for it. It hashes a side that is too large to broadcast, but small in each partition."""
    settings = {"join.preferSortMergeJoin": "false", "autoBroadcastJoinThreshold": "1000"}
    before = {key: spark.conf.get(f"spark.sql.{key}") for key in settings}
    for key, value in settings.items():
        spark.conf.set(f"spark.sql.{key}", value)
    # A DataFrame keeps the plan that it was first given.
    join._jdf.queryExecution().executedPlan()
    for key, old in before.items():
        spark.conf.set(f"spark.sql.{key}", str(old))


def run(spark: SparkSession, data: Path) -> None:
    frames = queries(spark, data)
    if VERSION == "2.4":
        plan_hash_join(spark, frames["shuffled_hash"])
    for name, frame in frames.items():
        spark.sparkContext.setLocalProperty(QUERY, name)
        assert frame.collect(), f"{name} found no rows"

    spark.sparkContext.setLocalProperty(QUERY, "")
    orders = spark.read.parquet(f"{data}/orders")
    spark.sparkContext.setLocalProperty(QUERY, "write")
    orders.write.partitionBy("day").parquet(f"{data}/out")


def without_metrics(node: dict[str, Any]) -> dict[str, Any]:
    return {**node, "children": [without_metrics(child) for child in node["children"]], "metrics": []}


def final_plans(log: str) -> dict[str, Any]:
    """The last plan that the log gives for each query's execution."""
    plans, executions = {}, {}
    for event in map(json.loads, log.splitlines()):
        if "sparkPlanInfo" in event:
            plans[event["executionId"]] = event["sparkPlanInfo"]
        elif event["Event"] == "SparkListenerJobStart" and event["Properties"].get(QUERY):
            executions[event["Properties"][QUERY]] = int(event["Properties"]["spark.sql.execution.id"])
    return {name: without_metrics(plans[execution]) for name, execution in executions.items()}


def main() -> None:
    # A short path, because Spark cuts long ones off in a plan.
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as directory:
        data = Path(directory)
        spark = start(data)
        try:
            write_tables(spark, data)
            run(spark, data)
        finally:
            spark.stop()
        [log] = (data / "events").glob("local-*")
        plans = final_plans(log.read_text(encoding="utf-8").replace(directory, "/data"))

    lines = [f'"{name}":{json.dumps(plan, separators=(",", ":"))}' for name, plan in plans.items()]
    path = PLANS / f"spark-{VERSION}.json"
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"{path.name}: {len(plans)} plans of Spark {pyspark.__version__}")


if __name__ == "__main__":
    main()
