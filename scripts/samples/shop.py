"""The files of a web shop, most of them also as a small sample."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from model import DATA
from work import digest

CLICKS_SCHEMA = (
    "click_id LONG, user_id LONG, clicked_at TIMESTAMP, day DATE, country INT, shop INT, page INT, cents INT,"
    " url STRING, session STRING"
)
DAYS = 30
USERS = 2_000_000


def read(spark: SparkSession, source: str) -> DataFrame:
    return spark.read.parquet(str(DATA / source))


def output(name: str) -> str:
    return str(DATA / "out" / name)


def clicks(spark: SparkSession, rows: int, files: int) -> DataFrame:
    """Spread evenly over November 2026, in the order of their ids."""
    clicked_at = f"timestamp '2026-11-01' + make_dt_interval(0, 0, 0, id * {DAYS * 86_400} div {rows})"
    return spark.range(rows, numPartitions=files).selectExpr(
        "id AS click_id",
        f"pmod(xxhash64(id), {USERS}) AS user_id",
        f"{clicked_at} AS clicked_at",
        f"date({clicked_at}) AS day",
        "pmod(hash(id, 1), 40) AS country",
        "pmod(hash(id, 2), 400) AS shop",
        "pmod(hash(id, 3), 5000) AS page",
        "pmod(hash(id, 4), 997) AS cents",
        "concat('https://shop.example/p/', pmod(hash(id, 3), 5000), '?campaign=c', id % 50, '&ref=', id) AS url",
        "sha2(string(id), 256) AS session",
    )


def multiply(path: Path, copies: int) -> None:
    """Links make a large input at no cost in time or disk."""
    for file in list(path.rglob("part-*")):
        for copy in range(1, copies):
            os.link(file, file.with_name(f"copy-{copy}-{file.name}"))


def click_files(spark: SparkSession, path: Path, rows: int, files: int, kind: str = "parquet", copies: int = 1) -> None:
    clicks(spark, rows, files).write.save(str(path), kind, header=True)
    multiply(path, copies)


def clicks_by_day(spark: SparkSession, path: Path) -> None:
    clicks(spark, 3_000_000, DAYS).write.partitionBy("day").parquet(str(path))
    multiply(path, 20)


def clicks_by_store(spark: SparkSession, path: Path, stores: int) -> None:
    first = path / "store=0"
    clicks(spark, 200, 1).write.parquet(str(first))
    (first / "_SUCCESS").rename(path / "_SUCCESS")
    for store in range(1, stores):
        shutil.copytree(first, path / f"store={store}", copy_function=os.link)


def users(spark: SparkSession, path: Path, rows: int) -> None:
    spark.range(rows, numPartitions=4).select(
        F.col("id").alias("user_id"),
        (F.col("id") % 12).alias("segment"),
        digest(F.col("id")).substr(1, 24).alias("name"),
    ).write.parquet(str(path))


def profiles(spark: SparkSession, path: Path, rows: int) -> None:
    """Forty columns."""
    scores = [f"pmod(hash(id, {number}), 1000) / 10 AS score_{number}" for number in range(20)]
    labels = [f"concat('label-', pmod(hash({number}, id), 500)) AS label_{number}" for number in range(18)]
    frame = spark.range(rows, numPartitions=4).selectExpr("id AS user_id", "id % 12 AS segment", *scores, *labels)
    frame.write.parquet(str(path))


def purchases(spark: SparkSession, path: Path, rows: int, hot_users: int, hot_percent: int) -> None:
    """A few shared accounts make `hot_percent` of the purchases."""
    spark.range(rows, numPartitions=8).selectExpr(
        "id AS purchase_id",
        f"if(pmod(hash(id), 100) < {hot_percent}, id % {hot_users}, pmod(xxhash64(id), {USERS})) AS user_id",
        "left(md5(string(id)), 16) AS voucher",
    ).write.parquet(str(path))


def reviews(spark: SparkSession, path: Path, rows: int) -> None:
    """Lines of twenty words."""
    words = "transform(sequence(1, 20), n -> concat('word', pmod(hash(id, n), 5000)))"
    spark.range(rows, numPartitions=4).selectExpr(f"array_join({words}, ' ')").write.text(str(path))


WRITERS: dict[str, Callable[[SparkSession, Path], None]] = {
    "clicks": partial(click_files, rows=8_000_000, files=8),
    "clicks-large": partial(click_files, rows=1_000_000, files=2, copies=16),
    "clicks-small-files": partial(click_files, rows=200_000, files=2, copies=45),
    "clicks-fortnight": partial(click_files, rows=4_000_000, files=8),
    "clicks-week": partial(click_files, rows=1_500_000, files=4),
    "clicks-sample": partial(click_files, rows=100_000, files=2),
    "clicks-tiny": partial(click_files, rows=2000, files=1),
    "clicks-csv": partial(click_files, rows=400_000, files=2, kind="csv", copies=6),
    "clicks-csv-large": partial(click_files, rows=400_000, files=2, kind="csv", copies=20),
    "clicks-csv-sample": partial(click_files, rows=50_000, files=2, kind="csv"),
    "clicks-json-large": partial(click_files, rows=400_000, files=2, kind="json", copies=16),
    "clicks-json-sample": partial(click_files, rows=50_000, files=2, kind="json"),
    "clicks-by-day": clicks_by_day,
    "clicks-by-store": partial(clicks_by_store, stores=5000),
    "clicks-by-store-sample": partial(clicks_by_store, stores=60),
    "users": partial(users, rows=USERS),
    "profiles": partial(profiles, rows=2_500_000),
    "profiles-sample": partial(profiles, rows=100_000),
    "purchases-one-hot": partial(purchases, rows=6_000_000, hot_users=1, hot_percent=85),
    "purchases-three-hot": partial(purchases, rows=1_500_000, hot_users=3, hot_percent=85),
    "purchases-even": partial(purchases, rows=500_000, hot_users=3, hot_percent=1),
    "reviews": partial(reviews, rows=1_000_000),
    "reviews-sample": partial(reviews, rows=20_000),
}
