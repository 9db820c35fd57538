"""ignis against real History Servers, bare and behind nginx, and a real Prometheus against ignis."""

import base64
import contextlib
import html
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import requests

from edited import plain
from front import make_certificates, nginx
from harness import CASES, SAMPLES, free_port, history_server, ignis, prometheus, query, reports, serve, until
from mocks import forward, mock
from outcomes import analyzed, assert_absent, assert_well_formed, job_series, poll, scrape, total, verdicts

PASSWORD = "quiet-Heron/42@pond"
TOKEN = "first-token-93c1f7"
SECRETS = [PASSWORD, "quiet-Heron", base64.b64encode(f"ana:{PASSWORD}".encode()).decode(), TOKEN]


class Server:
    """A History Server on a copy of the samples. Tests may add logs to it, and restart it."""

    def __init__(self, logs, release):
        self.logs, self.release, self.port = logs, release, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = contextlib.ExitStack()

    def start(self):
        self.process.enter_context(history_server(self.logs, self.release, self.port))
        until(lambda: len(requests.get(f"{self.url}/api/v1/applications").json()) == self.count(), "a full listing")

    def stop(self):
        self.process.close()

    def count(self):
        return len(list(self.logs.iterdir()))

    def add(self, log):
        shutil.copy(log, self.logs.parent / "arriving").rename(self.logs / log.name)


@pytest.fixture(scope="module", params=["3.5", "4"])
def server(request, tmp_path_factory):
    server = Server(shutil.copytree(SAMPLES, tmp_path_factory.mktemp("spark") / "logs"), request.param)
    with server.process:
        server.start()
        yield server


def wait_for_passes(url, count):
    seen = set()

    def has_seen_them():
        seen.add(total(scrape(url), "ignis_source_last_pass_timestamp_seconds"))
        return len(seen) > count

    until(has_seen_them, f"{count} more passes")


def run_page(url, job):
    fleet = requests.get(url, params={"q": job, "since": "all"}).text
    return requests.get(f"{url}/{re.search(r'runs/[0-9a-z-]+', fleet)[0]}").text


def test_serve_reads_each_application_once_and_prometheus_sees_the_skew(server, tmp_path):
    count = server.count()
    with serve(tmp_path, "--history-server", server.url) as url, prometheus(tmp_path, [url]) as monitor:

        def skewed_jobs():
            return {row["metric"]["spark_job"] for row in query(monitor, 'ignis_job_findings{rule="data-skew"} > 0')}

        assert analyzed(scrape(url)) == count
        assert until(skewed_jobs, "Prometheus to scrape") == {"orders-etl"}

        late = CASES / "data-skew-window.fault.zstd"
        late_job = reports(tmp_path, late)[0]["job"]
        server.add(late)
        until(lambda: skewed_jobs() == {"orders-etl", late_job}, "the late application")
        before = scrape(url)

        server.stop()
        until(lambda: total(scrape(url), "ignis_source_up") == 0, "the source to be down")
        assert job_series(scrape(url)) == job_series(before)
        server.start()
        until(lambda: total(scrape(url), "ignis_source_up") == 1, "the source to be up")
        wait_for_passes(url, 2)
        after = scrape(url)

    assert analyzed(after) == count + 1
    assert total(after, "ignis_source_read_bytes_total") == total(before, "ignis_source_read_bytes_total")
    assert total(after, "ignis_source_failed_logs") == 0
    assert job_series(after) == job_series(poll(tmp_path, "--log-dir", server.logs))
    assert_well_formed(after)


def test_an_application_by_id_is_reported_as_from_disk(server, tmp_path):
    for app_id, verdict in verdicts(tmp_path, server.logs).items():
        assert verdicts(tmp_path, "--history-server", server.url, "--app", app_id) == {app_id: verdict}


def test_the_latest_application_and_the_latest_of_a_name(server, tmp_path):
    on_disk = sorted(reports(tmp_path, server.logs), key=lambda report: report["start_epoch_ms"])
    oldest = next(report for report in on_disk if report["job"] == "orders-etl")

    def chosen(*args):
        return list(verdicts(tmp_path, "--history-server", server.url, "--wait", "0s", *args))

    assert chosen("--app", "latest") == [on_disk[-1]["app_id"]]
    assert chosen("--app-name", oldest["app_name"]) == [oldest["app_id"]]
    assert chosen("--app-name", "orders-etl") == [oldest["app_id"]]


@pytest.mark.parametrize("flag", ["--app", "--app-name"])
def test_an_unknown_application_is_named_in_the_error(server, tmp_path, flag):
    done = ignis(tmp_path, "analyze", "--history-server", server.url, flag, "nightly-typo", "--wait", "0s")
    assert done.returncode == 2
    assert "nightly-typo" in done.stderr


def test_a_downloaded_zip_is_reported_as_from_disk(server, tmp_path):
    expected = verdicts(tmp_path, SAMPLES)
    for app_id in expected:
        download = requests.get(f"{server.url}/api/v1/applications/{app_id}/logs")
        (tmp_path / f"eventLogs-{app_id}.zip").write_bytes(download.content)
    assert verdicts(tmp_path, *tmp_path.glob("*.zip")) == expected


def test_two_sources_of_one_cluster_count_an_application_once(server, tmp_path):
    sources = ["--history-server", server.url, "--log-dir", server.logs]
    assert analyzed(poll(tmp_path, *sources, "--cluster", "prod")) == server.count()
    assert analyzed(poll(tmp_path, *sources, "--state", "apart.db")) == 2 * server.count()


def test_a_proxy_variable_is_honoured(server, tmp_path):
    with mock(lambda request: forward(server.url, request)) as proxy:
        metrics = poll(tmp_path, "--history-server", server.url, HTTP_PROXY=proxy.url)
    assert analyzed(metrics) == len(proxy.requests) - 1 == server.count()


@pytest.fixture(scope="module")
def gateway(server, tmp_path_factory):
    """nginx with TLS, and a path prefix for each kind of login."""
    directory = make_certificates(tmp_path_factory.mktemp("gateway"))
    (directory / "users").write_text(f"ana:{{PLAIN}}{PASSWORD}\n")
    port = free_port()
    upstream = f"proxy_pass {server.url}/;"
    block = f"""server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate server.pem;
        ssl_certificate_key server.key;
        ssl_client_certificate ca.pem;
        ssl_verify_client optional;
        location /password/spark/ {{ auth_basic spark; auth_basic_user_file users; {upstream} }}
        location /token/spark/ {{ if ($http_authorization != "Bearer {TOKEN}") {{ return 403; }} {upstream} }}
        location /certificate/spark/ {{ if ($ssl_client_verify != SUCCESS) {{ return 403; }} {upstream} }}
        location /header/spark/ {{ if ($http_x_api_key != {TOKEN}) {{ return 403; }} {upstream} }}
        location /cookie/spark/ {{ if ($cookie_sso != {TOKEN}) {{ return 302 /login; }} {upstream} }}
        location = /login {{ default_type text/html; return 200 "<html>Sign in</html>"; }}
        location /moved/spark/ {{ rewrite ^/moved(.*) https://localhost:{port}/token$1 redirect; }}
    }}"""
    with nginx(directory, port, block):
        yield SimpleNamespace(
            url=lambda kind: f"https://127.0.0.1:{port}/{kind}/spark",
            directory=directory,
            trust=["--ca-file", directory / "ca.pem"],
            requests=lambda: (directory / "access.log").read_text().splitlines(),
        )


@pytest.mark.parametrize("kind", ["password", "token", "certificate", "header", "cookie"])
def test_behind_a_login_only_the_listing_and_the_logs_are_asked_for(server, gateway, tmp_path, kind):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    keys = gateway.directory
    login = {
        "password": ["--username", "ana", "--password", PASSWORD],
        "token": ["--token-file", "token"],
        "certificate": ["--client-cert", keys / "client.pem", "--client-key", keys / "client.key"],
        "header": ["--header", f"X-Api-Key: {TOKEN}"],
        "cookie": ["--cookie", f"sso={TOKEN}"],
    }[kind]
    source = ["--history-server", gateway.url(kind), *gateway.trust, *login]
    earlier = len(gateway.requests())

    metrics = poll(tmp_path, *source)
    again = ignis(tmp_path, "poll", *source)

    assert job_series(metrics) == job_series(poll(tmp_path, "--log-dir", server.logs))
    assert_absent(SECRETS, metrics, again.stdout, again.stderr, home=tmp_path)
    listing = f"GET /{kind}/spark/api/v1/applications"
    expected = [f"{listing} 200"] * 2 + [f"{listing}/{app_id}/logs 200" for app_id in verdicts(tmp_path, server.logs)]
    assert sorted(gateway.requests()[earlier:]) == sorted(expected)


def test_a_password_in_the_address_reaches_no_label_link_or_page(server, gateway, tmp_path):
    address = gateway.url("password").replace("://", f"://ana:{requests.utils.quote(PASSWORD, safe='')}@")
    source = ["--history-server", address, *gateway.trust]
    with serve(tmp_path, *source) as url:
        pages = {path: requests.get(url + path).text for path in ("/metrics", "/", "/status")}
        pages["run"] = run_page(url, "orders-etl")
    others = [
        ignis(tmp_path, "check", *source),
        ignis(tmp_path, "analyze", *source, "--app-name", "orders-etl", "--wait", "0s", "--output", "json"),
        ignis(tmp_path, "analyze", *source, "--app", "unknown", "--wait", "0s"),
    ]
    assert [done.returncode for done in others] == [0, 1, 2]
    assert analyzed(pages["/metrics"]) == server.count()
    assert f'href="{gateway.url("password")}/history/' in pages["run"]
    assert_absent(SECRETS, *pages.values(), *(done.stdout + done.stderr for done in others), home=tmp_path)


def test_a_rotated_token_is_picked_up_and_links_use_the_public_address(server, gateway, tmp_path):
    (tmp_path / "token").write_text("expired-token")
    (tmp_path / "ignis.toml").write_text(f"""
        [[source]]
        name = "gateway"
        history_server = "{gateway.url("token")}"
        link_url = "{server.url}"
        ca_file = "{gateway.directory}/ca.pem"
        token = {{ file = "token" }}
    """)
    with serve(tmp_path) as url:
        assert total(scrape(url), "ignis_source_up") == 0
        assert "refused the login" in requests.get(f"{url}/status").text
        (tmp_path / "token").write_text(TOKEN)
        until(lambda: analyzed(scrape(url)) == server.count(), "the new token to be used")
        assert total(scrape(url), "ignis_source_up", source="gateway") == 1
        link = re.search(rf'href="({server.url}/history/[^"]*/stages/stage/[^"]*)"', run_page(url, "orders-etl"))
    assert "Details for Stage" in requests.get(html.unescape(link[1])).text


def test_check_says_what_is_wrong_with_a_login(gateway, tmp_path):
    cases = [
        ("password", [], "--ca-file"),
        ("password", [*gateway.trust, "--username", "ana", "--password", "wrong"], "refused the login (401"),
        ("certificate", gateway.trust, "refused the login (403"),
        ("cookie", [*gateway.trust, "--cookie", "sso=expired"], "login page"),
        ("moved", [*gateway.trust, "--token", TOKEN], "redirect to localhost, which gets no credentials"),
        ("unknown", gateway.trust, "path prefix"),
    ]
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda c: ignis(tmp_path, "check", "--history-server", gateway.url(c[0]), *c[1]), cases)
    for (_, _, advice), done in zip(cases, results, strict=True):
        assert done.returncode == 2
        assert advice in done.stdout
    assert not (tmp_path / ".local").exists()


def test_attempts_and_a_rolled_log_that_is_still_being_written(tmp_path):
    logs = tmp_path / "logs"
    stream_id, stream = plain("sensor-stream")
    rolled = logs / f"eventlog_v2_{stream_id}"
    rolled.mkdir(parents=True)
    lines = stream.splitlines(keepends=True)
    (rolled / f"events_1_{stream_id}").write_bytes(b"".join(lines[: len(lines) // 2]))
    marker = rolled / f"appstatus_{stream_id}.inprogress"
    marker.touch()
    for attempt, job in enumerate(["invoice-import", "orders-etl"], 1):
        app_id, text = plain(job)
        renamed = f'"App ID":"application_1_0001","App Attempt ID":"{attempt}"'
        (logs / f"application_1_0001_{attempt}").write_text(text.decode().replace(f'"App ID":"{app_id}"', renamed))

    # The sample's events are old, so by default it would count as dead.
    with history_server(logs) as server, serve(tmp_path, "--history-server", server, "--quiet-after", "100y") as url:
        until(lambda: total(scrape(url), "ignis_stream_running") == 1, "the running query")
        until(lambda: total(scrape(url), "ignis_job_findings") >= 2, "both attempts")
        (rolled / f"events_2_{stream_id}").write_bytes(b"".join(lines[len(lines) // 2 :]))
        marker.rename(marker.with_suffix(""))
        until(lambda: total(scrape(url), "ignis_job_running") == 0, "the end of the application")
        metrics = scrape(url)
        attempts = reports(tmp_path, "--history-server", server, "--app", "application_1_0001")

    assert analyzed(metrics) == 3
    assert job_series(metrics) == job_series(poll(tmp_path, "--log-dir", logs))
    assert sorted(report["attempt_id"] for report in attempts) == ["1", "2"]
