"""Jobs that end with an error, each of another kind."""

import ctypes
from collections.abc import Callable
from importlib import import_module

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from shop import output, read

CURRENCIES = {country: "EUR" for country in range(39)}


def apply(spark: SparkSession, function: Callable[[int], object], column: str) -> None:
    clicks = read(spark, "clicks-sample")
    clicks.select(F.udf(function)(column).alias("result")).write.parquet(output("results"))


def currency(country: int) -> str:
    return CURRENCIES[country]


def checked_currency(country: int) -> str:
    try:
        return currency(country)
    except KeyError as error:
        raise ValueError(f"country {country} has no currency") from error


def look_up_currencies(spark: SparkSession, checked: bool) -> None:
    apply(spark, checked_currency if checked else currency, "country")


def native_score(cents: int) -> str:
    """Reads a null pointer for a free click, as a faulty C extension would."""
    return str(cents or ctypes.string_at(0))


def score_natively(spark: SparkSession) -> None:
    apply(spark, native_score, "cents")


def price_clicks(spark: SparkSession, package: str) -> None:
    def price(cents: int) -> str:
        return str(import_module(f"{package}.pricing").clicks_per_euro(cents))

    apply(spark, price, "cents")


def divide_columns(spark: SparkSession) -> None:
    clicks = read(spark, "clicks-sample")
    rated = clicks.withColumn("pages_per_cent", F.col("page") / F.col("cents"))
    rated.write.parquet(output("rates"))


def cast_in_sql(spark: SparkSession) -> None:
    read(spark, "clicks-sample").createOrReplaceTempView("clicks")
    spark.sql(
        """SELECT country, sum(cents) AS cents
        FROM clicks
        WHERE CAST(parse_url(url, 'QUERY', 'campaign') AS INT) > 10
        GROUP BY country"""
    ).collect()


def page_bodies(spark: SparkSession) -> DataFrame:
    """One and a half gigabytes that compress well, so that they travel easily and burst on arrival."""
    return read(spark, "clicks-week").select("click_id", "day", F.repeat("session", 16).alias("body"))


def list_bodies(spark: SparkSession) -> None:
    months = page_bodies(spark).groupBy(F.month("day").alias("month"))
    months.agg(F.collect_list("body").alias("bodies")).write.parquet(output("months"))


def broadcast_bodies(spark: SparkSession) -> None:
    bodies = F.broadcast(page_bodies(spark).drop("day"))
    read(spark, "clicks-sample").join(bodies, "click_id").write.parquet(output("pages"))


def collect_bodies(spark: SparkSession) -> None:
    page_bodies(spark).collect()
