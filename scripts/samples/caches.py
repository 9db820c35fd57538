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


def summarize_visitors(spark: SparkSession, source: str, rounds: int, level: str) -> None:
    visitors = read(spark, source).select(
        "country", "url", "session", digest(F.col("session"), rounds).alias("visitor")
    )
    visitors = visitors.persist(getattr(StorageLevel, level))
    for figure in (F.min, F.max, F.count):
        visitors.groupBy("country").agg(*map(figure, ["url", "session", "visitor"])).collect()


def lose_block(spark: SparkSession, source: str, rounds: int) -> None:
    """One partition leaves the cache, so one task of the second report computes while the others only read."""
    visitors = read(spark, source).select("country", digest(F.col("session"), rounds).substr(1, 4).alias("bucket"))
    visitors = visitors.cache()
    visitors.groupBy("country").agg(F.min("bucket")).collect()

    context = spark.sparkContext
    assert context._jvm is not None
    (cached,) = context._jsc.getPersistentRDDs()
    block = context._jvm.org.apache.spark.storage.RDDBlockId(cached, 1)
    context._jsc.sc().env().blockManager().master().removeBlock(block)

    visitors.groupBy("country").agg(F.max("bucket")).collect()
