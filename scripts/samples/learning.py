"""A job that trains a model. It stands alone because MLlib needs NumPy."""

from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import Imputer, MinMaxScaler, StandardScaler, VectorAssembler
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from shop import read
from work import digest


def train_model(spark: SparkSession, source: str, rounds: int, cache: bool) -> None:
    """Each step of the pipeline that learns something reads the examples."""
    affinity = F.conv(digest(F.col("session"), rounds).substr(1, 4), 16, 10).cast("double")
    examples = read(spark, source).select(
        affinity.alias("affinity"),
        F.col("page").cast("double"),
        (F.col("cents") > 500).cast("double").alias("label"),
    )
    if cache:
        examples = examples.cache()
    pipeline = Pipeline(
        stages=[
            Imputer(inputCol="affinity", outputCol="filled"),
            VectorAssembler(inputCols=["filled", "page"], outputCol="raw"),
            StandardScaler(inputCol="raw", outputCol="scaled"),
            MinMaxScaler(inputCol="scaled", outputCol="features"),
            LogisticRegression(maxIter=5),
        ]
    )
    pipeline.fit(examples)
