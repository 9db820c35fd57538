"""Jobs whose time goes into shuffles and joins."""

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from work import digest, drain, paced, sleep


def orders(spark: SparkSession, rows: int, customers: int, hot: int = 0) -> DataFrame:
    """`hot` percent of the orders belong to customer 0, the guest account."""
    return spark.range(rows, numPartitions=8).selectExpr(
        "id AS order_id",
        f"if(id % 100 < {hot}, 0, pmod(xxhash64(id), {customers})) AS customer_id",
    )


def customer_names(spark: SparkSession, rows: int) -> DataFrame:
    return spark.range(rows, numPartitions=8).select(
        F.col("id").alias("customer_id"), digest(F.col("id")).alias("name")
    )


def join_orders(spark: SparkSession, rows: int, customers: int, hot: int, rounds: int) -> None:
    joined = orders(spark, rows, customers, hot).join(customer_names(spark, customers), "customer_id")
    receipt = digest(F.concat("name", "order_id"), rounds) if rounds else F.col("name")
    drain(joined.select("order_id", receipt.alias("receipt")))


def rank_orders(spark: SparkSession, rows: int, hot: int, rounds: int) -> None:
    by_customer = Window.partitionBy("customer_id").orderBy("order_id")
    ranked = orders(spark, rows, 100_000, hot).withColumn("nth", F.row_number().over(by_customer))
    drain(ranked.select(digest(F.col("nth") + F.col("order_id"), rounds).alias("code")))


def geocode(spark: SparkSession, stall_ms: int) -> None:
    addresses = spark.range(1_600_000, numPartitions=8).repartition(16)
    # This id is that of the first row of partition 9.
    stalled = addresses.where((F.monotonically_increasing_id() != 9 << 33) | sleep(stall_ms))
    drain(paced(stalled, every=100, millis=1))


def sort_clicks(spark: SparkSession, rows: int) -> None:
    clicks = spark.range(rows, numPartitions=8).select(
        F.xxhash64("id").alias("visitor_id"),
        F.repeat(digest(F.col("id")), 5).alias("url"),
    )
    drain(clicks.orderBy("visitor_id"))


def score_sessions(spark: SparkSession, rows: int) -> None:
    events = spark.range(rows, numPartitions=16).select(
        "id", (F.col("id") % 50_021).alias("user_id"), digest(F.col("id")).alias("page")
    )
    by_user = Window.partitionBy("user_id").orderBy("id")
    steps = events.withColumn("step", F.row_number().over(by_user))
    drain(paced(steps, every=1000, millis=8))


def redistribute(spark: SparkSession, rows: int, maps: int, wait_ms: int = 0) -> None:
    ids = spark.range(rows, numPartitions=maps).repartition("id")
    drain(paced(ids, 1000, wait_ms) if wait_ms else ids)


def daily_report(spark: SparkSession, rows: int) -> None:
    visits = spark.range(rows, numPartitions=16).select(
        (F.col("id") % 40).alias("country"), digest(F.col("id"), 2).alias("session")
    )
    visits.groupBy("country").agg(F.count("*"), F.max("session")).collect()


def match_price_bands(spark: SparkSession, rows: int, bands: int, rounds: int) -> None:
    prices = spark.range(rows, numPartitions=8).selectExpr("id", "id % 100000 AS price")
    width = 100_000 // bands
    limits = spark.range(bands, numPartitions=1).selectExpr(f"id * {width} AS low", f"(id + 1) * {width} AS high")
    inside = (F.col("price") >= F.col("low")) & (F.col("price") < F.col("high"))
    joined = prices.crossJoin(limits) if bands == 1 else prices.join(limits, inside)
    drain(joined.select(digest(F.col("id") + F.col("low"), rounds).alias("label")))


def attribute_campaigns(spark: SparkSession, rows: int, matches: int) -> None:
    touches = spark.range(1000 * matches, numPartitions=1).selectExpr("id AS touch_id", "id % 1000 AS customer_id")
    joined = orders(spark, rows, 1000).join(F.broadcast(touches), "customer_id")
    drain(joined.select(digest(F.col("order_id") + F.col("touch_id")).alias("credit")))


def broadcast_profiles(spark: SparkSession, customers: int, rounds: int) -> None:
    profiles = customer_names(spark, customers).select("customer_id", F.repeat("name", 4).alias("profile"))
    joined = orders(spark, 1_000_000, customers).join(F.broadcast(profiles), "customer_id")
    drain(joined.select(digest(F.concat("profile", "order_id"), rounds).alias("tag")))


def rebalance_images(spark: SparkSession, rows: int) -> None:
    """Each row is about a kilobyte."""
    noise = F.concat(*(F.unhex(F.sha2((F.col("id") * 16 + part).cast("string"), 512)) for part in range(2)))
    drain(spark.range(rows, numPartitions=8).select(F.repeat(F.base64(noise), 6).alias("thumbnail")).repartition(16))
