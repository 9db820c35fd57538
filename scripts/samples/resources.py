"""Jobs that strain, waste or lose executors and memory."""

import os
import signal
import threading
import time

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from work import digest, drain, paced


def busy(spark: SparkSession, seconds: int) -> DataFrame:
    """Work that keeps four slots busy for about this long, in 16 tasks."""
    return paced(spark.range(seconds * 40_000, numPartitions=16), 1000, 100)


def await_executors(spark: SparkSession) -> None:
    # The driver is listed too.
    while spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() < 3:
        time.sleep(0.1)


def steady(spark: SparkSession, seconds: int) -> None:
    drain(busy(spark, seconds))


def pause_between(spark: SparkSession, seconds: int, pause: int) -> None:
    steady(spark, seconds)
    time.sleep(pause)
    steady(spark, seconds)


def kill_executor(spark: SparkSession, seconds: int, kill_after: int) -> None:
    own_pid = "int(reflect('java.lang.ProcessHandle', 'current'))"
    pid = spark.range(1, numPartitions=1).selectExpr(own_pid).collect()[0][0]
    threading.Timer(kill_after, os.kill, [pid, signal.SIGKILL]).start()
    # With a shuffle, the executor takes its finished output along.
    drain(busy(spark, seconds).repartition(8))


def release_executor(spark: SparkSession, seconds: int) -> None:
    await_executors(spark)
    steady(spark, seconds)
    spark.sparkContext._jsc.sc().killExecutor("1")
    time.sleep(1)
    steady(spark, seconds // 3)


def expand_ranges(spark: SparkSession, widest: int) -> None:
    """One row, late in the stage, asks for an array of `widest` longs."""
    width = f"if(id = 200000, {widest}, 10)"
    drain(busy(spark, 6).selectExpr(f"array_max(sequence(id, id + {width})) AS last"))


def build_tokens(spark: SparkSession, rows: int, tokens: int) -> None:
    """All tokens of a row are alive at once, so long rows outlive young collections."""
    longest = f"array_max(transform(sequence(1, {tokens}), n -> string(n + id)))"
    drain(spark.range(rows, numPartitions=16).selectExpr(f"{longest} AS token"))


def collect_keys(spark: SparkSession, rows: int, rounds: int) -> None:
    seeds = spark.range(rows, numPartitions=16).select(digest(F.col("id"), rounds).alias("seed"))
    parts = [digest(F.concat("seed", F.lit(part))) for part in range(4)]
    seeds.select(F.concat(*parts).alias("key")).collect()
