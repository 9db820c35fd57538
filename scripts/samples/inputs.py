"""The files that jobs read."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

import shop
import stand_ins
from model import DATA
from work import digest

VISITS_SCHEMA = "visit_id LONG, country INT, session STRING"
SALES_ROWS = 16_000_000
SALES_FILES = 16
PRODUCTS = 50_000


def visits(spark: SparkSession, rows: int, files: int) -> DataFrame:
    return spark.range(rows, numPartitions=files).select(
        F.col("id").alias("visit_id"),
        (F.col("id") % 40).cast("int").alias("country"),
        digest(F.col("id")).alias("session"),
    )


def visits_csv(spark: SparkSession, path: Path, compression: str) -> None:
    visits(spark, 1_000_000, 1).write.csv(str(path), compression=compression)


def visits_parquet(spark: SparkSession, path: Path) -> None:
    visits(spark, 400_000, 8).write.parquet(str(path))


def visits_tiny_files(spark: SparkSession, path: Path) -> None:
    visits(spark, 100, 1).write.parquet(str(path))
    # Copying takes a moment, where Spark would need a minute to write as many.
    first = next(path.glob("part-*"))
    for number in range(1, 4000):
        shutil.copy(first, path / f"part-{number:05}.snappy.parquet")


def invoices(spark: SparkSession, path: Path) -> None:
    amount = F.when(F.col("id") == 1_590_000, "1.204,50").otherwise("19.99")
    frame = spark.range(1_600_000, numPartitions=8).select("id", amount)
    frame.write.csv(str(path), sep=";")


def sales(spark: SparkSession, path: Path, first_file_rows: int) -> None:
    rest = spark.range(first_file_rows, SALES_ROWS, numPartitions=SALES_FILES - 1)
    ids = spark.range(first_file_rows, numPartitions=1).union(rest)
    ids.selectExpr(
        "id AS sale_id",
        f"pmod(hash(id), {PRODUCTS}) AS product_id",
        "id % 997 AS cents",
    ).write.parquet(str(path))


def products(spark: SparkSession, path: Path, first_id: int) -> None:
    ids = spark.range(first_id, first_id + PRODUCTS, numPartitions=1)
    ids.selectExpr("int(id) AS product_id", "id % 30 AS category").write.parquet(str(path))


WRITERS: dict[str, Callable[[SparkSession, Path], None]] = {
    "visits-csv": partial(visits_csv, compression="none"),
    "visits-gzip": partial(visits_csv, compression="gzip"),
    "visits-compacted": visits_parquet,
    "visits-raw": visits_tiny_files,
    "invoices": invoices,
    "sales-even": partial(sales, first_file_rows=SALES_ROWS // SALES_FILES),
    "sales-uneven": partial(sales, first_file_rows=SALES_ROWS * 6 // 10),
    "products": partial(products, first_id=0),
    "products-renumbered": partial(products, first_id=1_000_000),
    **shop.WRITERS,
    **stand_ins.WRITERS,
}


def ensure(spark: SparkSession, name: str) -> None:
    path = DATA / name
    if not (path / "_SUCCESS").exists():
        shutil.rmtree(path, ignore_errors=True)
        WRITERS[name](spark, path)
