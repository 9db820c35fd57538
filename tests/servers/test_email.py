"""Email through a real SMTP server, mailpit, from a pipe and from the poller."""

import contextlib
import email
import email.policy
import shutil

import pytest
import requests
from selenium.webdriver.common.by import By

from browser import chromium, complaints
from edited import write_edited
from front import make_certificates
from harness import CASES, SAMPLES, TOOLS, free_port, ignis, running, until
from outcomes import assert_absent, poll, total

PASSWORD = "slow-Otter-77"
LOGIN = {"IGNIS_SMTP_USERNAME": "ignis", "IGNIS_SMTP_PASSWORD": PASSWORD}


class Mailpit:
    def __init__(self):
        self.port, self.web_port = free_port(), free_port()
        self.api = f"http://127.0.0.1:{self.web_port}/api/v1"

    def take(self):
        """Empties the mailbox, and returns what it held."""
        listed = requests.get(f"{self.api}/messages").json()["messages"]
        raw = [requests.get(f"{self.api}/message/{entry['ID']}/raw").content for entry in listed]
        requests.delete(f"{self.api}/messages").raise_for_status()
        return [email.message_from_bytes(content, policy=email.policy.default) for content in raw]


@contextlib.contextmanager
def mailpit(directory, *flags):
    server = Mailpit()
    command = [TOOLS / "conda/bin/mailpit", "--disable-version-check", "--smtp-disable-rdns"]
    command += ["--smtp", f"127.0.0.1:{server.port}", "--listen", f"127.0.0.1:{server.web_port}"]
    command += ["--database", f"{server.port}.db", "--smtp-strict-rfc-headers", *flags]
    with running(command, server.port, cwd=directory, env={}):
        until(lambda: requests.get(f"{server.api}/messages").ok, "mailpit")
        yield server


SECURED = ["--smtp-tls-cert", "server.pem", "--smtp-tls-key", "server.key", "--smtp-auth-file", "users"]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    directory = make_certificates(tmp_path_factory.mktemp("mail"))
    (directory / "users").write_text(f"ignis:{PASSWORD}\n")
    return directory


@pytest.fixture(scope="module")
def shared_server(keys):
    with mailpit(keys, *SECURED, "--smtp-require-starttls") as server:
        yield server


@pytest.fixture
def server(shared_server):
    """It requires STARTTLS and a login, and its mailbox is empty."""
    shared_server.take()
    return shared_server


def notify(home, server, *flags, log=None, **env):
    log = log or write_edited(home / "logs", "orders-etl", {})
    report = ignis(home, "analyze", log, "--output", "json").stdout
    addresses = ["data@example.com", "Ana Lima <ana@example.com>", "--from", "ignis@example.com"]
    host = ["--smtp-host", "127.0.0.1", "--smtp-port", server.port]
    return ignis(home, "notify", "email", *addresses, *host, *flags, stdin=report, **env)


def body(mail, kind):
    return mail.get_body([kind]).get_content()


def test_starttls_with_a_login_and_a_private_ca(server, keys, tmp_path):
    done = notify(tmp_path, server, "--ca-file", keys / "ca.pem", **LOGIN)
    assert done.returncode == 0, done.stderr
    [mail] = server.take()
    assert [to.addr_spec for to in mail["To"].addresses] == ["data@example.com", "ana@example.com"]
    assert "orders-etl" in mail["Subject"]
    assert mail["Date"] and mail["Message-ID"]
    assert mail.get_content_type() == "multipart/alternative"
    for kind in ("plain", "html"):
        assert all(text in body(mail, kind) for text in ("data-skew", "Cost: ", "Fix: ", "skewJoin"))


def test_implicit_tls(keys, tmp_path):
    with mailpit(keys, *SECURED, "--smtp-require-tls") as server:
        done = notify(tmp_path, server, "--security", "tls", "--ca-file", keys / "ca.pem", **LOGIN)
        assert done.returncode == 0, done.stderr
        assert len(server.take()) == 1


def test_a_relay_without_tls_serves_on_loopback_unless_starttls_is_asked_for(keys, tmp_path):
    with mailpit(keys) as relay:
        refused = notify(tmp_path, relay, "--security", "starttls")
        assert (refused.returncode, relay.take()) == (2, [])
        assert "STARTTLS" in refused.stderr
        assert notify(tmp_path, relay).returncode == 0
        assert len(relay.take()) == 1


def test_a_wrong_password_is_reported_and_not_shown(server, keys, tmp_path):
    done = notify(tmp_path, server, "--ca-file", keys / "ca.pem", **{**LOGIN, "IGNIS_SMTP_PASSWORD": "wrong-Otter"})
    assert (done.returncode, server.take()) == (2, [])
    assert "535" in done.stderr
    assert "wrong-Otter" not in done.stdout + done.stderr


def test_an_unknown_ca_is_refused(server, tmp_path):
    done = notify(tmp_path, server, **LOGIN)
    assert (done.returncode, server.take()) == (2, [])
    assert "--ca-file" in done.stderr


def test_markup_and_line_breaks_in_a_name_stay_text(server, keys, tmp_path):
    markup = "<img src=x><b id=injected>Übersicht</b> &amp;"
    name = f"{markup}\r\nBcc: other@example.com\r\n.\r\nend"
    log = write_edited(tmp_path / "logs", "orders-etl", {"orders-etl": name})
    assert notify(tmp_path, server, "--ca-file", keys / "ca.pem", log=log, **LOGIN).returncode == 0
    # mailpit adds a Bcc header for any recipient that the others do not name.
    [mail] = server.take()
    assert mail["Bcc"] is None
    assert markup in mail["Subject"]
    assert markup in body(mail, "plain")

    (tmp_path / "mail.html").write_text(body(mail, "html"), encoding="utf-8")
    with chromium(tmp_path / "profile") as browser:
        browser.get((tmp_path / "mail.html").as_uri())
        assert markup in browser.find_element(By.TAG_NAME, "h1").text
        assert browser.find_elements(By.CSS_SELECTOR, "img, #injected") == []
        assert complaints(browser) == []


def test_the_poller_mails_a_backlog_once_and_then_what_is_new(server, keys, tmp_path):
    logs = shutil.copytree(SAMPLES, tmp_path / "logs")
    (tmp_path / "ignis.toml").write_text(f"""
        external_url = "http://127.0.0.1:9/ignis"

        [[source]]
        log_dir = "logs"
        link_url = "http://127.0.0.1:9/spark"

        [channel.team.email]
        to = ["data@example.com"]
        from = "ignis@example.com"
        smtp_host = "127.0.0.1"
        smtp_port = {server.port}
        ca_file = "{keys}/ca.pem"
        username = "ignis"
        password = {{ env = "MAIL_PASSWORD" }}
    """)
    wrong, right = (ignis(tmp_path, "check", MAIL_PASSWORD=password) for password in ("wrong-Otter", PASSWORD))
    assert (wrong.returncode, right.returncode, server.take()) == (2, 0, [])
    assert "FAILED channel team" in wrong.stdout

    poll(tmp_path, MAIL_PASSWORD=PASSWORD)
    [summary] = server.take()
    assert "orders-etl" in body(summary, "plain")

    shutil.copy(CASES / "data-skew-window.fault.zstd", logs)
    poll(tmp_path, MAIL_PASSWORD=PASSWORD)
    [news] = server.take()
    assert "New: data-skew" in body(news, "plain")
    assert all(f'href="http://127.0.0.1:9/{path}/' in body(news, "html") for path in ("ignis/runs", "spark/history"))

    metrics = poll(tmp_path, MAIL_PASSWORD=PASSWORD)
    assert server.take() == []
    assert total(metrics, "ignis_notifications_sent_total", channel="team") == 2
    assert_absent([PASSWORD, "wrong-Otter"], wrong.stdout, right.stdout, home=tmp_path)


def test_a_dead_recipient_stops_no_mail_to_the_others(keys, tmp_path):
    with mailpit(keys, "--smtp-allowed-recipients", "^data@") as server:
        (tmp_path / "logs").mkdir()
        (tmp_path / "ignis.toml").write_text(f"""
            [[source]]
            log_dir = "logs"

            [channel.team.email]
            to = ["left@example.com", "data@example.com"]
            from = "ignis@example.com"
            smtp_host = "127.0.0.1"
            smtp_port = {server.port}
        """)
        poll(tmp_path)
        for case in ("data-skew-window", "job-failed"):
            shutil.copy(CASES / f"{case}.fault.zstd", tmp_path / "logs")
            metrics = poll(tmp_path)
            assert len(server.take()) == 1
        assert total(metrics, "ignis_notifications_waiting") == 0
