"""Three streaming queries, each on the Kafka topic of its name.

usage: three_queries.py BROKER ROWS_PER_SECOND
"""

import sys
import time

from pyspark.sql import SparkSession

BROKER, ROWS_PER_SECOND = sys.argv[1], int(sys.argv[2])
SECONDS = 40
QUERIES = {
    "keeps-up": {"startingOffsets": "latest"},
    "capped": {"startingOffsets": "latest", "maxOffsetsPerTrigger": ROWS_PER_SECOND // 2},
    "backlog": {"startingOffsets": "earliest", "maxOffsetsPerTrigger": ROWS_PER_SECOND * 5},
}


def from_topic(reader, topic):
    return reader.format("kafka").option("kafka.bootstrap.servers", BROKER).option("subscribe", topic)


def start(name, options):
    rows = from_topic(spark.readStream, name).options(**options).load()
    writer = rows.writeStream.queryName(name).option("checkpointLocation", f"checkpoints/{name}")
    return writer.format("noop").trigger(processingTime="1 second").start()


spark = SparkSession.builder.appName("kafka-streams").getOrCreate()
# This loads Spark's and Kafka's classes, which would make the first batches long ones.
from_topic(spark.read, "keeps-up").load().write.format("noop").mode("append").save()

queries = [start(name, options) for name, options in QUERIES.items()]
time.sleep(SECONDS)
for query in queries:
    assert query.isActive, query.exception()
    query.stop()
spark.stop()
