"""Jobs that read, transform and write files."""

import os
import shutil
import threading

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from inputs import SALES_ROWS, VISITS_SCHEMA, visits
from model import DATA
from work import digest, drain, paced


def read_csv(spark: SparkSession, source: str) -> DataFrame:
    return spark.read.csv(str(DATA / source), schema=VISITS_SCHEMA)


def count_visits(spark: SparkSession, source: str) -> None:
    frame = spark.read.parquet(str(DATA / source))
    frame.groupBy("country").agg(F.max("session")).collect()


def export_visits(spark: SparkSession, repartition: bool) -> None:
    frame = visits(spark, 200_000, 32).withColumn("shop", F.col("visit_id") % 64)
    if repartition:
        frame = frame.repartition("shop")
    frame.write.partitionBy("shop").parquet(str(DATA / "out" / "visits"))


def anonymize(spark: SparkSession, source: str, rounds: int, repartition: int) -> None:
    frame = read_csv(spark, source)
    if repartition:
        frame = frame.repartition(repartition)
    drain(frame.withColumn("session", digest(F.col("session"), rounds)))


def profile_visits(spark: SparkSession, rounds: int, cache: bool) -> None:
    frame = read_csv(spark, "visits-csv").select("country", digest(F.col("session"), rounds).alias("visitor"))
    if cache:
        frame = frame.cache()
    for digit in range(1, 7):
        frame.groupBy("country", F.substring("visitor", digit, 1)).count().collect()


def normalize_emails(spark: SparkSession, rows: int, udf: bool, other_rows: int = 0) -> None:
    def normalize(email: str) -> str:
        return email.strip().lower()

    email = F.concat(F.lit(" User"), "id", F.lit("@Example.com "))
    # Newer releases would batch the rows through Arrow unless told not to.
    normal = F.udf(normalize, useArrow=False)(email) if udf else F.lower(F.trim(email))
    drain(spark.range(rows, numPartitions=8 if rows > 1000 else 1).select(normal))
    if other_rows:
        drain(visits(spark, other_rows, 16).select(digest(F.col("session"), 4)))


def sales_rollup(
    spark: SparkSession,
    date: str,
    sales: str = "sales-even",
    products: str = "products",
    copies: int = 1,
    outage_seconds: int = 0,
) -> None:
    day = DATA / "landing" / date
    shutil.rmtree(day, ignore_errors=True)
    for table, source, times in (("sales", sales, copies), ("products", products, 1)):
        (day / table).mkdir(parents=True)
        for file in (DATA / source).glob("part-*"):
            for copy in range(times):
                os.link(file, day / table / f"{copy}-{file.name}")

    # A JVM property plays the service's health, so that an outage changes neither
    # the plan nor the settings. Tasks notice it only after much of their work.
    jvm = spark.sparkContext._jvm
    assert jvm is not None
    if outage_seconds:
        jvm.System.setProperty("rates.down", "true")
        threading.Timer(outage_seconds, jvm.System.clearProperty, ["rates.down"]).start()
    rates_are_up = F.expr(
        f"sale_id % {SALES_ROWS // 16} != {SALES_ROWS // 16 - 1} OR isnull(assert_true("
        "reflect('java.lang.Boolean', 'getBoolean', 'rates.down') = 'false',"
        "'the exchange-rate service is unavailable'))"
    )

    priced = paced(spark.read.parquet(str(day / "sales")), 100_000, 150, "sale_id")
    totals = (
        priced.where(rates_are_up)
        .join(spark.read.parquet(str(day / "products")), "product_id")
        .groupBy("category")
        .agg(F.sum("cents").alias("cents"), F.max("sale_id").alias("last_sale"))
    )
    totals.write.parquet(str(DATA / "out" / "rollup" / date))
