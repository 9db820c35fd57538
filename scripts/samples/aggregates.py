"""Jobs that multiply or move their rows before they add them up."""

from operator import add

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from model import DATA
from shop import read


def roll_totals(spark: SparkSession, source: str, days: int, sum_first: bool) -> None:
    """A click counts towards its own day and those that follow."""
    clicks = read(spark, source)
    if sum_first:
        clicks = clicks.groupBy("day", "country").agg(F.sum("cents").alias("cents"))
    spread = clicks.withColumn("age", F.explode(F.sequence(F.lit(0), F.lit(days - 1))))
    spread.groupBy(F.date_add("day", "age").alias("until"), "country").agg(F.sum("cents")).collect()


def count_values(spark: SparkSession, source: str, columns: list[str], sets: bool) -> None:
    counts = [F.size(F.collect_set(column)) if sets else F.count_distinct(column) for column in columns]
    read(spark, source).groupBy("country").agg(*counts).collect()


def count_words(spark: SparkSession, source: str, group: bool) -> None:
    lines = spark.sparkContext.textFile(str(DATA / source))
    ones = lines.flatMap(lambda line: [(word, 1) for word in line.split()])
    counts = ones.groupByKey().mapValues(sum) if group else ones.reduceByKey(add)
    counts.collect()


def pair_clicks(spark: SparkSession, source: str) -> None:
    """Joins on the shop alone, so each click meets hundreds of others."""
    earlier = read(spark, "clicks-sample").select("shop", F.col("cents").alias("earlier_cents"))
    pairs = read(spark, source).join(earlier, "shop")
    pairs.groupBy("country").agg(F.max(F.col("cents") - F.col("earlier_cents"))).collect()
