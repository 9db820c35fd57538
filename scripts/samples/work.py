"""Ways for a job to spend time, none of which needs a Python worker."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def digest(column: Column, rounds: int = 1) -> Column:
    """64 hex digits that do not compress, for CPU time in proportion to `rounds`."""
    column = column.cast("string")
    for _ in range(rounds):
        column = F.sha2(column, 256)
    return column


def sleep(millis: int) -> Column:
    """Always true, after a wait in the task's own thread."""
    return F.expr(f"reflect('java.lang.Thread', 'sleep', {millis}L)").isNotNull()


def paced(frame: DataFrame, every: int, millis: int, key: str = "id") -> DataFrame:
    """Wait once in `every` rows, as a call to a remote service would.

    Unlike hashing, this scales with task slots and not with physical cores, so a
    small machine behaves like a cluster.
    """
    return frame.where((F.col(key) % every != 0) | sleep(millis))


def drain(frame: DataFrame) -> None:
    """Compute every row and column, and keep nothing."""
    frame.write.format("noop").mode("overwrite").save()
