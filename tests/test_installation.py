"""The package on its own: built, installed elsewhere, and on JAX."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import keras_gnl as gnl
from keras_gnl.cli.job import FILES

ROOT = Path(__file__).parents[1]
# JAX compiles each operation that runs eagerly, most of them for one use.
ON_JAX = {
    "KERAS_BACKEND": "jax",
    "XLA_FLAGS": os.environ["XLA_FLAGS"]
    + " --xla_backend_optimization_level=0",
}
NOISE = re.compile(r"absl::|\.(cc|h):\d+\]|Traceback|\.py:\d+: \w*Warning")


def python(*words, cwd, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, words)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert not NOISE.search(done.stderr), done.stderr
    return done.stdout


def pins(name):
    lines = (ROOT / "requirements" / name).read_text().splitlines()
    return dict(
        line.split(" ;")[0].split("==") for line in lines if line[0] != "#"
    )


def admitted(python_version):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = project["dependencies"] + project["optional-dependencies"]["test"]
    return {
        each.name: each.specifier
        for each in map(Requirement, listed)
        if not each.marker
        or each.marker.evaluate({"python_version": python_version})
    }


@pytest.mark.parametrize(
    "lock, version", [("lock.txt", "3.14"), ("lock-colab.txt", "3.13")]
)
def test_each_lock_meets_the_requirements(lock, version):
    locked = pins(lock)
    for name, specifier in admitted(version).items():
        assert locked[name] in specifier, f"Run `make lock` for {name}."


def test_the_requirements_replace_none_of_colabs_versions():
    assert pins("colab-versions.txt").items() <= pins("lock-colab.txt").items()
    # Colab lacks it, so pip takes the newest, and a TensorFlow to match.
    assert "2.21.0" not in admitted("3.13")["tensorflow-serving-api"]


@pytest.mark.colab
@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_and_finds_its_graph(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "keras_gnl", source / "keras_gnl")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    python("-m", "build", "--wheel", "--no-isolation", cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    python(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-compile",
        "--target",
        site,
        wheel,
        cwd=tmp_path,
    )
    # The demo gets the compiler settings that users get.
    elsewhere = {"cwd": tmp_path, "PYTHONPATH": str(site), "XLA_FLAGS": ""}
    assert str(site) in python(
        "-c", "import keras_gnl; print(keras_gnl)", **elsewhere
    )
    assert list(site.glob("*/keras-gnl*"))
    python("-m", "keras_gnl", "demo", "--out", "demo", **elsewhere)
    assert {path.name for path in (tmp_path / "demo").iterdir()} == set(FILES)
    metrics = json.loads((tmp_path / "demo/metrics.json").read_text())
    assert metrics["graph_average_precision"] >= 0.95


@pytest.mark.slow
def test_layers_and_optimizers_pass_their_tests_on_jax():
    tests = ["tests/layers", "tests/optimizers", "tests/test_metrics.py"]
    report = python("-m", "pytest", "-q", *tests, cwd=ROOT, **ON_JAX)
    assert " passed" in report and "skipped" not in report


@pytest.mark.slow
def test_jax_trains_without_tensorflow_and_its_file_opens_here(tmp_path):
    script = """
import sys
sys.modules["tensorflow"] = None
import jax
import keras_gnl as gnl
assert jax.grad(gnl.regularizers.PiecewiseL1(1.0))(0.0) == 0
table = gnl.simulate.network(4, 400, effect="even", change="steady").table
forecaster = gnl.Forecaster(2).fit(table, verbose=0)
forecaster.save("model.keras")
forecaster.edges(table)
print(forecaster.predict(table)["upper"].sum())
"""
    printed = python("-c", script, cwd=tmp_path, **ON_JAX)
    table = gnl.simulate.network(4, 400, effect="even", change="steady").table
    here = gnl.load(tmp_path / "model.keras").predict(table)["upper"].sum()
    assert abs(here - float(printed)) < 1e-3
