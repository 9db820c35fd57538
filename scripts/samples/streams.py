"""Structured Streaming queries on the rate source."""

import time

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from model import DATA
from work import paced, sleep


def source(spark: SparkSession, rate: int) -> DataFrame:
    reader = spark.readStream.format("rate")
    return reader.options(rowsPerSecond=rate, numPartitions=2).load()


def run(frame: DataFrame, name: str, batches: int, seconds: int = 1) -> None:
    query = (
        frame.writeStream.queryName(name)
        .format("noop")
        .option("checkpointLocation", str(DATA / "checkpoints" / name))
        .trigger(processingTime=f"{seconds} seconds")
        .start()
    )
    # awaitTermination raises the query's exception, if it has one.
    while not query.awaitTermination(1):
        progress = query.lastProgress
        if progress and progress["batchId"] + 1 >= batches:
            break
    # Stop between batches if there is a gap, so that no job is cancelled.
    deadline = time.monotonic() + 1
    while query.status["isTriggerActive"] and time.monotonic() < deadline:
        time.sleep(0.02)
    query.stop()


def average_sensors(spark: SparkSession, batches: int, seconds: int, clock_stops_at: int = 0) -> None:
    """With `clock_stops_at`, event time stands still after that many seconds."""
    elapsed = "value / 500"
    if clock_stops_at:
        elapsed = f"least({elapsed}, {clock_stops_at})"
    readings = source(spark, 500).selectExpr(
        f"timestamp_seconds({int(time.time())} + {elapsed}) AS measured_at",
        "value % 20 AS sensor",
        "value % 35 AS celsius",
    )
    averages = (
        readings.withWatermark("measured_at", "2 seconds")
        .groupBy(F.window("measured_at", "2 seconds"), "sensor")
        .avg("celsius")
    )
    run(averages, "sensor-averages", batches, seconds)


def forward_payments(spark: SparkSession, batches: int, ms_per_100_rows: int, first_row_ms: int) -> None:
    """1,000 rows a second arrive on two partitions, so 200 ms breaks even."""
    payments = source(spark, 1000).where((F.col("value") != 0) | sleep(first_row_ms))
    # An odd step, as the source deals even and odd values to a partition each.
    run(paced(payments, 101, ms_per_100_rows, "value"), "payments-sink", batches)


def deduplicate(spark: SparkSession, batches: int, watermark: bool, late_seconds: int = 0) -> None:
    """One event in five is `late_seconds` old when it arrives."""
    events = source(spark, 8000).selectExpr(
        "value AS event_id",
        f"timestamp - make_dt_interval(0, 0, 0, if(value % 5 = 0, {late_seconds}, 0)) AS event_time",
    )
    if watermark:
        events = events.withWatermark("event_time", "2 seconds")
    run(events.dropDuplicates(["event_id", "event_time"]), "unique-events", batches)


def parse_meters(spark: SparkSession, batches: int, bad_row: int) -> None:
    readings = source(spark, 1000).selectExpr(f"int(if(value = {bad_row}, 'n/a', string(value))) AS watt_hours")
    run(readings, "meter-readings", batches)
