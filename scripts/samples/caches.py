"""Jobs whose cache does not pay, or does not hold."""

from pyspark import StorageLevel
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from shop import read
from work import digest


def summarize_clicks(spark: SparkSession, source: str, cache: bool, reports: int) -> None:
    clicks = read(spark, source).where(F.col("cents") > 0)
    if cache:
        clicks = clicks.cache()
    for key in ["country", "shop", "day", "page"][:reports]:
        clicks.groupBy(key).agg(*map(F.max, clicks.columns)).collect()


def summarize_profiles(spark: SparkSession, source: str, scores: int, narrow: bool) -> None:
    profiles = read(spark, source).where(F.col("score_0") > 1)
    columns = [f"score_{number}" for number in range(scores)]
    if narrow:
        profiles = profiles.select("segment", *columns)
    profiles = profiles.cache()
    for figure in (F.avg, F.max, F.stddev):
        profiles.groupBy("segment").agg(*map(figure, columns)).collect()


def summarize_visitors(spark: SparkSession, source: str, rounds: int, disk: bool) -> None:
    keys = F.concat("session", digest(F.col("session"), rounds))
    parts = {f"key_{part}": keys.substr(1 + 16 * part, 16) for part in range(8)}
    # Without disk this is Scala's MEMORY_ONLY. Python's serializes, into chunks that exhaust a small heap.
    level = StorageLevel(useDisk=disk, useMemory=True, useOffHeap=False, deserialized=True)
    visitors = read(spark, source).withColumns(parts).select("country", *parts).persist(level)
    for figure in (F.min, F.max, F.sum):
        visitors.groupBy("country").agg(*(figure(F.hash(part)) for part in parts)).collect()


def preview_then_report(spark: SparkSession, source: str, rounds: int) -> None:
    """The preview caches only the partitions it visits, so the report computes the rest and reads the others."""
    visitors = read(spark, source).select("country", digest(F.col("session"), rounds).substr(1, 4).alias("bucket"))
    visitors = visitors.cache()
    visitors.take(1)
    visitors.groupBy("country").agg(F.max("bucket")).collect()
