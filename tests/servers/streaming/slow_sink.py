"""A streaming query whose sink is slower than its source. It stops once the file `stop` exists."""

import time
from pathlib import Path

from pyspark.sql import SparkSession, functions

ROWS_PER_SECOND = 100
SLOWNESS = 1.25
STOP = Path("stop")


def wait(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not STOP.exists():
        time.sleep(0.05)


def write_slowly(batch, _):
    wait(batch.count() / ROWS_PER_SECOND * SLOWNESS)


spark = SparkSession.builder.appName("payments-stream").getOrCreate()
# This also loads Spark's classes, which would make the first batch a long one.
accepted = spark.range(500).count()
spark._jvm.com.example.RowsChecked.post(spark.sparkContext._jsc.sc(), accepted, 7)

rows = spark.readStream.format("rate").options(rowsPerSecond=ROWS_PER_SECOND, numPartitions=1).load()
rows = rows.observe("audit", functions.count("value").alias("rows"), functions.max("value").alias("highest"))
writer = rows.writeStream.queryName("payments").option("checkpointLocation", "checkpoint")
query = writer.foreachBatch(write_slowly).trigger(processingTime="1 second").start()
wait(600)
query.stop()
spark.stop()
