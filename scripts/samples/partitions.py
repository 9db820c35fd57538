"""Jobs in which one task, or a few, do nearly all the work."""

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from shop import output, read
from work import digest, drain, paced


def number_clicks(spark: SparkSession, source: str, rounds: int, by_day: bool) -> None:
    clicks = read(spark, source).select("click_id", "day", "clicked_at", "session")
    order = ["clicked_at", "click_id"]
    if by_day:
        before, offsets = 0, []
        for day, count in sorted(clicks.groupBy("day").count().collect()):
            offsets += [F.lit(day), F.lit(before)]
            before += count
        number = F.row_number().over(Window.partitionBy("day").orderBy(*order)) + F.create_map(*offsets)[F.col("day")]
    else:
        number = F.row_number().over(Window.orderBy(*order))
    numbered = clicks.withColumn("number", number)
    ticket = digest(F.concat("session", "number"), rounds).substr(1, 8)
    numbered.select("click_id", "number", ticket.alias("ticket")).write.parquet(output("tickets"))


def accumulate_days(spark: SparkSession, source: str) -> None:
    days = read(spark, source).groupBy("day").agg(F.sum("cents").alias("cents"))
    days.withColumn("so_far", F.sum("cents").over(Window.orderBy("day"))).write.parquet(output("days"))


def audit_sample(clicks: DataFrame, rounds: int) -> DataFrame:
    """One click in 256, at a high price for every click."""
    return clicks.where(digest(F.col("session"), rounds).startswith("00")).select("click_id", "url")


def export_audit(spark: SparkSession, source: str, rounds: int, shuffle: bool) -> None:
    sample = audit_sample(read(spark, source), rounds)
    (sample.repartition(1) if shuffle else sample.coalesce(1)).write.csv(output("audit"))


def export_countries(spark: SparkSession, source: str, shuffle: bool) -> None:
    totals = read(spark, source).groupBy("country").agg(F.max(digest(F.col("session"))))
    (totals.repartition(1) if shuffle else totals.coalesce(1)).write.csv(output("countries"))


def export_tokens(spark: SparkSession, source: str, rounds: int, merge_first: bool) -> None:
    clicks = read(spark, source)
    columns = [F.col("click_id"), digest(F.col("session"), rounds).substr(1, 8).alias("token")]
    tokens = clicks.repartition(1).select(columns) if merge_first else clicks.select(columns).repartition(1)
    tokens.write.parquet(output("tokens"))


def named_purchases(spark: SparkSession, source: str) -> DataFrame:
    return read(spark, source).join(read(spark, "users"), "user_id")


def sign_purchases(spark: SparkSession, source: str, rounds: int) -> None:
    signature = digest(F.concat("name", "voucher"), rounds)
    drain(named_purchases(spark, source).select("purchase_id", signature.alias("signature")))


def verify_purchases(spark: SparkSession, source: str) -> None:
    drain(paced(named_purchases(spark, source), every=1000, millis=25, key="purchase_id"))
