"""Jobs on Iceberg and Delta tables, and the tables they start from."""

import shutil

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from model import DATA
from shop import read

WAREHOUSE = DATA / "warehouse"
TABLES = {"iceberg": "lake.shop.clicks", "delta": f"delta.`{WAREHOUSE / 'clicks'}`"}


def create(spark: SparkSession, kind: str, source: str, properties: dict[str, str]) -> None:
    shutil.rmtree(WAREHOUSE, ignore_errors=True)
    read(spark, source).createOrReplaceTempView("source")
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    clause = f"TBLPROPERTIES ({pairs})" if pairs else ""
    spark.sql(f"CREATE TABLE {TABLES[kind]} USING {kind} {clause} AS SELECT * FROM source")


def merge_refunds(spark: SparkSession, kind: str, source: str, refunded: str) -> None:
    read(spark, source).where(refunded).select("click_id").createOrReplaceTempView("refunds")
    spark.sql(
        f"""MERGE INTO {TABLES[kind]} AS clicks USING refunds ON clicks.click_id = refunds.click_id
        WHEN MATCHED THEN UPDATE SET cents = 0"""
    )


def delete_clicks(spark: SparkSession, kind: str) -> None:
    spark.sql(f"DELETE FROM {TABLES[kind]} WHERE page = 7 AND country = 7")


def update_clicks(spark: SparkSession, kind: str) -> None:
    spark.sql(f"UPDATE {TABLES[kind]} SET cents = 0 WHERE page = 7 AND country = 7")


def total_countries(spark: SparkSession, kind: str) -> None:
    spark.table(TABLES[kind]).groupBy("country").agg(F.sum("cents"), F.max("session")).collect()
