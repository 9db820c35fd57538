"""Inputs that play a part of the machine a job runs on."""

import shutil
from collections.abc import Callable
from pathlib import Path

from pyspark.sql import SparkSession

START_UP_SECONDS = 35
SITE_PACKAGES = "lib/python3.11/site-packages"


def slow_java(spark: SparkSession, path: Path) -> None:
    """A JAVA_HOME that starts as late as a container on a node that has yet to boot."""
    java = path / "bin" / "java"
    java.parent.mkdir(parents=True)
    java.write_text(f'#!/bin/sh\nsleep {START_UP_SECONDS}\nexec {shutil.which("java")} "$@"\n')
    java.chmod(0o755)
    (path / "_SUCCESS").touch()


def venv(spark: SparkSession, path: Path) -> None:
    """The user's package where pip would install it."""
    shutil.copytree(
        Path(__file__).with_name("pyspark_jobs"),
        path / SITE_PACKAGES / "acme_billing",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    (path / "_SUCCESS").touch()


WRITERS: dict[str, Callable[[SparkSession, Path], None]] = {"slow-java": slow_java, "venv": venv}
