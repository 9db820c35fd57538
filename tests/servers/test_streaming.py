"""A real streaming query that falls behind, watched by `ignis serve` and tailed by `ignis follow`."""

import json
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import BINARY, environment, reports, running, serve, spark_home, spark_submit, until
from outcomes import analyzed, assert_well_formed, scrape, series, total

JOB = Path(__file__).parent / "streaming"
SETTINGS = """
[metrics]
observed = ["audit.highest"]
custom_events = [{ class = "com.example.RowsChecked", fields = ["rejected"] }]
"""


def submit(home, logs):
    """Runs the job with Spark 4's defaults for event logs: rolled, and compressed with zstd."""
    spark = spark_home("4")
    subprocess.run(["javac", "-proc:none", "-cp", f"{spark}/jars/*", "-d", home, JOB / "RowsChecked.java"], check=True)
    return spark_submit(home, logs, "--master", "local[1]", "--driver-class-path", home, JOB / "slow_sink.py")


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    """What ignis showed after the first rows, once the query lagged, and after the application's end."""
    home = tmp_path_factory.mktemp("streaming")
    logs = home / "logs"
    logs.mkdir()
    (home / "ignis.toml").write_text(SETTINGS)
    life = SimpleNamespace(home=home, logs=logs)

    with (
        serve(home, "--log-dir", logs) as url,
        (home / "terminal").open("w") as lines,
        (home / "json").open("w") as events,
        running([BINARY, "follow", logs], cwd=home, env=environment(home), stdout=lines) as follower,
        running([BINARY, "follow", logs, "-o", "json"], cwd=home, env=environment(home), stdout=events) as for_json,
        submit(home, logs) as job,
    ):

        def metrics_with(name, **labels):
            def look():
                assert job.poll() is None, "the job exited"
                metrics = scrape(url)
                return total(metrics, name, **labels) > 0 and metrics

            return until(look, f"{name} {labels}", seconds=240)

        life.early = metrics_with("ignis_stream_input_rows_total")
        life.lagging = metrics_with("ignis_job_findings", rule="stream-lag")
        until(lambda: "[stream-lag]" in (home / "terminal").read_text(), "follow to print the finding")

        (home / "stop").touch()
        assert job.wait(90) == 0
        life.exit_codes = [follower.wait(60), for_json.wait(60)]
        until(lambda: total(scrape(url), "ignis_job_running") == 0, "the end of the application")
        life.ended = scrape(url)
    return life


def test_the_metrics_move_while_the_query_runs(life):
    def value(metrics, name):
        return total(metrics, f"ignis_stream_{name}", query="payments", spark_job="payments-stream")

    assert value(life.early, "running") == value(life.lagging, "running") == 1
    for name in ("batches_total", "input_rows_total", "batch_duration_seconds", "last_progress_timestamp_seconds"):
        assert 0 < value(life.early, name) < value(life.lagging, name), name
    assert value(life.ended, "running") == value(life.ended, "failed") == 0
    assert_well_formed(life.lagging)


def test_the_chosen_fields_of_custom_events_and_observations_are_metrics(life):
    [(labels, value)] = series(life.lagging, "ignis_custom_event_value")
    assert (labels["event"], labels["field"], value) == ("com.example.RowsChecked", "rejected", 7)
    [(labels, value)] = series(life.lagging, "ignis_stream_observed_value")
    # The rate source counts from 0.
    assert (labels["field"], value) == ("audit.highest", total(life.lagging, "ignis_stream_input_rows_total") - 1)


def test_the_application_counts_once_and_no_batch_is_lost_or_doubled(life):
    [report] = reports(life.home, life.logs)
    [stream] = report["streams"]
    assert analyzed(life.ended) == 1
    assert total(life.ended, "ignis_stream_batches_total") == stream["batches"]
    assert total(life.ended, "ignis_stream_input_rows_total") == stream["input_rows"]
    assert total(life.ended, "ignis_source_errors_total") == 0


def test_follow_prints_the_whole_life_and_exits_as_analyze_does(life):
    [report] = reports(life.home, life.logs)
    assert life.exit_codes == [int(report["finding_count"] > 0)] * 2
    text = (life.home / "terminal").read_text()
    milestones = [
        "Application payments-stream",
        "Job 0 started",
        "Job 0 ended: succeeded",
        "com.example.RowsChecked accepted=500 rejected=7",
        "Query payments started",
        "Query payments progressed",
        "[stream-lag]",
        "Query payments terminated",
        "Application ended",
    ]
    places = [text.index(milestone) for milestone in milestones]
    assert places == sorted(places)
    assert re.findall(r"progressed: batch (\d+)", text) == [str(n) for n in range(report["streams"][0]["batches"])]
    assert all(re.match(r"\d{4}-\d\d-\d\dT\S+ (INFO|WARN|ERROR) ignis\S*: ", line) for line in text.splitlines())

    events = [json.loads(line) for line in (life.home / "json").read_text().splitlines()]
    assert events[-1]["report"] == report
