"""Jobs in which tasks, or the whole job, fail."""

import threading
import time
from collections.abc import Iterable, Iterator

from pyspark import TaskContext
from pyspark.sql import SparkSession

from model import DATA
from work import drain, paced


def parse_amount(line: str) -> float:
    invoice_id, amount = line.split(";")
    if int(invoice_id) % 1000 == 0:
        time.sleep(0.01)  # Stands for a look-up of the exchange rate.
    return float(amount)


def import_invoices(spark: SparkSession) -> None:
    """One invoice has a decimal comma."""
    spark.sparkContext.textFile(str(DATA / "invoices")).map(parse_amount).sum()


def cancel_preview(spark: SparkSession) -> None:
    context = spark.sparkContext
    context.setJobGroup("preview", "preview of the invoices", interruptOnCancel=True)
    threading.Timer(6, context.cancelJobGroup, ["preview"]).start()
    drain(paced(spark.range(64_000, numPartitions=64), every=10, millis=10))


def push_contacts(spark: SparkSession, fail_every: int) -> None:
    def push(index: int, contacts: Iterable[int]) -> Iterator[int]:
        time.sleep(0.8)
        task = TaskContext.get()
        if task and task.attemptNumber() == 0 and (index + 1) % fail_every == 0:
            raise ConnectionResetError("the CRM closed the connection")
        yield sum(1 for _ in contacts)

    contacts = spark.sparkContext.range(24_000, numSlices=24)
    contacts.mapPartitionsWithIndex(push).sum()
