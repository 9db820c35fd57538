"""Three real streaming queries on a real Kafka: one keeps up, one falls behind, and one works off a backlog."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from harness import TOOLS, free_port, reports, running, spark_submit, until

JOB = Path(__file__).parent / "streaming"
# For each topic. A trigger of `capped` reads half of this, and one of `backlog` five times this.
ROWS_PER_SECOND = 200
BACKLOG_ROWS = 100_000
# The quick compiler alone leaves more of a small machine to Spark.
JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", f"{TOOLS}/kafka/jars/*"]


@contextlib.contextmanager
def kafka(home):
    """Yields the address of a broker that is its own controller."""
    port = free_port()
    broker, controller = f"127.0.0.1:{port}", f"127.0.0.1:{free_port()}"
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{broker},CONTROLLER://{controller}",
        "advertised.listeners": f"PLAINTEXT://{broker}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
        "offsets.topic.replication.factor": 1,
        "log.dirs": home / "kafka",
    }
    config = home / "kafka.properties"
    config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    subprocess.run([*JAVA, "kafka.tools.StorageTool", "format", "--config", config, "--cluster-id", "test"], check=True)
    with running([*JAVA, "kafka.Kafka", config], port):
        yield broker


@contextlib.contextmanager
def feeding(home, broker):
    """Rows arrive on the three topics for the length of the block."""
    output = home / "feed"
    command = [*JAVA, JOB / "Feed.java", broker, ROWS_PER_SECOND, BACKLOG_ROWS]
    with output.open("w") as stdout, running(command, stdout=stdout) as feed:

        def is_ready():
            assert feed.poll() is None, "the producer exited"
            return "ready" in output.read_text()

        until(is_ready, "the backlog to be written")
        yield


def submit(home, logs, broker):
    flags = ["--master", "local[3]", "--jars", TOOLS / "spark-4-kafka/jars/*.jar"]
    return spark_submit(home, logs, *flags, JOB / "three_queries.py", broker, ROWS_PER_SECOND)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    home = tmp_path_factory.mktemp("kafka")
    logs = home / "logs"
    logs.mkdir()
    with kafka(home) as broker, feeding(home, broker), submit(home, logs, broker) as job:
        assert job.wait(180) == 0
    [report] = reports(home, logs)
    return report


@pytest.fixture
def streams(report):
    return {stream["name"]: stream for stream in report["streams"]}


@pytest.fixture
def lag_findings(report):
    return [finding for finding in report["findings"] if finding["rule"] == "stream-lag"]


def test_only_the_capped_query_is_falling_behind(lag_findings):
    [finding] = lag_findings
    assert "'capped'" in finding["message"]


def test_the_recommendation_names_the_cap(lag_findings):
    [finding] = lag_findings
    assert "maxOffsetsPerTrigger" in finding["recommendation"]


def test_the_capped_query_reads_clearly_less_than_is_produced(streams):
    assert 0 < streams["capped"]["input_rows_per_second"] < 0.6 * ROWS_PER_SECOND


def test_the_arrival_rate_of_the_capped_query_is_that_of_the_producer(streams):
    capped = streams["capped"]
    assert capped["arriving_rows_per_second"] == pytest.approx(ROWS_PER_SECOND, rel=0.25)
    assert capped["input_rows_per_second"] < 0.75 * capped["arriving_rows_per_second"]


def test_the_capped_query_never_catches_up(streams):
    assert streams["capped"]["catch_up_seconds"] is None


def test_the_backlog_shrinks_but_is_not_gone(streams):
    assert BACKLOG_ROWS / 2 < streams["backlog"]["lag_offsets"] < BACKLOG_ROWS


def test_the_query_with_a_backlog_will_catch_up(streams):
    assert streams["backlog"]["catch_up_seconds"] > 0


def test_the_query_that_keeps_up_has_next_to_no_lag(streams):
    assert streams["keeps-up"]["input_rows"] > 0
    assert streams["keeps-up"]["lag_offsets"] <= ROWS_PER_SECOND
