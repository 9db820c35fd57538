"""Jobs whose time goes by on the driver, or in waiting, while no useful task runs."""

from collections import Counter
from functools import reduce
from urllib.parse import parse_qs, urlsplit

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from model import DATA
from shop import output, read
from work import digest


def count_visitors(spark: SparkSession, source: str, rounds: int) -> None:
    visitor = digest(F.col("session"), rounds)
    read(spark, source).groupBy("country").agg(F.approx_count_distinct(visitor)).collect()


def encode_pages(spark: SparkSession, source: str, pages: int, loop: bool) -> None:
    frame = read(spark, source)
    flags = {f"page_{page}": (F.col("page") == page).cast("int") for page in range(pages)}
    if loop:
        for name, flag in flags.items():
            frame = frame.withColumn(name, flag)
    else:
        frame = frame.withColumns(flags)
    frame.write.parquet(output("features"))


def label_shops(spark: SparkSession, source: str, shops: int, loop: bool) -> None:
    clicks = read(spark, source)
    if loop:
        parts = (clicks.where(F.col("shop") == n).withColumn("label", F.lit(f"shop-{n}")) for n in range(shops))
        labelled = reduce(lambda union, part: union.unionByName(part), parts)
    else:
        labelled = clicks.where(F.col("shop") < shops).withColumn("label", F.concat(F.lit("shop-"), "shop"))
    labelled.groupBy("label").agg(F.sum("cents")).collect()


def report_stores(spark: SparkSession, source: str, whole_table: bool) -> None:
    stores = [7, 8, 9]
    table = DATA / source
    if whole_table:
        clicks = read(spark, source).where(F.col("store").isin(stores))
    else:
        folders = [str(table / f"store={store}") for store in stores]
        clicks = spark.read.option("basePath", str(table)).parquet(*folders)
    clicks.groupBy("store").agg(F.sum("cents")).collect()


def publish_shops(spark: SparkSession, source: str, shops: int) -> None:
    """Replaces every partition of the table."""
    clicks = read(spark, source).where(F.col("shop") < shops).repartition("shop")
    clicks.write.partitionBy("shop").mode("overwrite").parquet(f"store://{output('shops')}")


def total_campaigns(spark: SparkSession, source: str, on_driver: bool) -> None:
    clicks = read(spark, source)
    if on_driver:
        cents: Counter[str] = Counter()
        for click in clicks.collect():
            cents[parse_qs(urlsplit(click.url).query)["campaign"][0]] += click.cents
        totals = spark.createDataFrame(list(cents.items()), "campaign STRING, cents LONG")
    else:
        campaign = F.expr("parse_url(url, 'QUERY', 'campaign')").alias("campaign")
        totals = clicks.groupBy(campaign).agg(F.sum("cents").alias("cents"))
    totals.write.parquet(output("campaigns"))
