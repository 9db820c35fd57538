"""Jars that some runs need and PySpark does not bring."""

import subprocess
import tempfile
from pathlib import Path

import pyspark

from model import TOOLS

JARS = TOOLS / "jars"


def download(coordinates: str) -> Path:
    _, artifact, version = coordinates.split(":")
    jar = JARS / f"{artifact}-{version}.jar"
    if not jar.exists():
        copy = ["dependency:copy", f"-Dartifact={coordinates}", f"-DoutputDirectory={JARS}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", *copy], check=True)
    return jar


def build(source: str) -> Path:
    jar = (JARS / source).with_suffix(".jar")
    spark_jars = Path(pyspark.__file__).parent / "jars" / "*"
    with tempfile.TemporaryDirectory() as classes:
        javac = ["javac", "-proc:none", "-cp", str(spark_jars), "-d", classes]
        subprocess.run([*javac, Path(__file__).with_name(source)], check=True)
        subprocess.run(["jar", "--create", "--file", jar, "-C", classes, "."], check=True)
    return jar


def class_path(names: tuple[str, ...]) -> dict[str, str]:
    """The setting that loads these: Java files of this folder, or GROUP:ARTIFACT:VERSION from Maven Central."""
    if not names:
        return {}
    JARS.mkdir(parents=True, exist_ok=True)
    paths = [build(name) if name.endswith(".java") else download(name) for name in names]
    return {"spark.driver.extraClassPath": ":".join(map(str, paths))}
