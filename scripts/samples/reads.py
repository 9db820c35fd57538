"""Jobs that read more than they need, or read it again."""

from datetime import datetime

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from model import DATA
from shop import CLICKS_SCHEMA, read


def report_period(spark: SparkSession, source: str, since: str, columns: list[str], by_partition: bool) -> None:
    clicks = read(spark, source).where(F.col("clicked_at") >= since)
    if by_partition:
        clicks = clicks.where(F.col("day") >= since)
    clicks.groupBy("country").agg(F.count("*"), *map(F.max, columns)).collect()


def total_countries(spark: SparkSession, source: str, kind: str, infer: bool) -> None:
    reader = spark.read.format(kind).option("header", True)
    reader = reader.option("inferSchema", True) if infer else reader.schema(CLICKS_SCHEMA)
    reader.load(str(DATA / source)).groupBy("country").agg(F.sum("cents")).collect()


def report_countries(spark: SparkSession, source: str, countries: int, loop: bool) -> None:
    clicks = read(spark, source)
    figures = [F.sum("cents"), F.max("url")]
    if loop:
        for country in range(countries):
            clicks.where(F.col("country") == country).agg(*figures).collect()
    else:
        clicks.where(F.col("country") < countries).groupBy("country").agg(*figures).collect()


def report_segments(spark: SparkSession, source: str, cache: bool) -> None:
    joined = read(spark, source).join(read(spark, "users"), "user_id").select("segment", "country", "cents")
    if cache:
        joined = joined.cache()
    for figure in (F.sum, F.max, F.avg, F.stddev):
        joined.groupBy("segment", "country").agg(figure("cents")).collect()


def parse_click(line: str) -> tuple[int, int]:
    """The country and the points of a click, which count double at weekends."""
    _, _, clicked_at, _, country, _, _, cents, _, _ = line.split(",")
    weekend = datetime.fromisoformat(clicked_at).weekday() >= 5
    return int(country), int(cents) * (2 if weekend else 1)


def describe_clicks(spark: SparkSession, source: str, cache: bool) -> None:
    lines = spark.sparkContext.textFile(str(DATA / source))
    clicks = lines.filter(lambda line: not line.startswith("click_id")).map(parse_click)
    if cache:
        clicks = clicks.cache()
    clicks.count()
    clicks.values().sum()
    clicks.values().max()
    clicks.countByKey()
