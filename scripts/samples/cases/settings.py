"""Spark settings that the tables of runs share."""

MASTER = "spark.master"
PARTITIONS = "spark.sql.shuffle.partitions"
BROADCAST = "spark.sql.autoBroadcastJoinThreshold"
SKEW_JOIN = "spark.sql.adaptive.skewJoin.enabled"
SKEW_THRESHOLD = "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes"
ADVISORY_SIZE = "spark.sql.adaptive.advisoryPartitionSizeInBytes"
AZURE_KEY = "spark.hadoop.fs.azure.account.key.demo.dfs.core.windows.net"
# At this scale AQE would merge a shuffle into fewer tasks than a stage should have.
UNMERGED = {"spark.sql.adaptive.coalescePartitions.enabled": "false", PARTITIONS: "16"}
SMALL_HEAP = {"spark.driver.memory": "1g"}
CLUSTER = {MASTER: "local-cluster[2,2,1024]", "spark.executor.memory": "1g"}
STREAM = {MASTER: "local[2]", PARTITIONS: "2"}
# As many slots as a small machine has cores, so that a fix saves only what it really would.
TWO_CORES = {MASTER: "local[2]"}
TWO_EXECUTORS = {MASTER: "local-cluster[2,1,1024]"}
