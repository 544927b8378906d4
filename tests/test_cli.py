"""The command, as a process."""

import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from table_helpers import DAILY, DRIFTLINE, assert_same, command, predict, shops

TABLE = shops()
FLAGS = [text for name, value in DAILY.items() for text in (f"--{name}", str(value))]
NUMBERS = ["prediction", "lower", "upper"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv(tmp_path / "in.csv")
    return tmp_path / "in.csv"


def piped(*flags):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*DRIFTLINE, "run", "-", *flags], text=True, bufsize=1, **pipes)


def test_the_demo_forecasts_and_the_run_that_it_suggests_beats_both_baselines(data):
    done = command("demo")
    assert done.returncode == 0, done.stderr
    assert "CC BY 4.0" in done.stderr
    assert pl.read_csv("driftline-demo.csv")["step"].to_list() == list(range(1, 49))
    errors = json.loads(command(*shlex.split(done.stderr.splitlines()[-1])[1:]).stdout)["errors"]
    assert errors["driftline"]["mse"] < min(errors["last_value"]["mse"], errors["no_adaptation"]["mse"])


def test_the_commands_in_the_readme_run_in_any_folder(data):
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    for line in re.findall(r"^driftline (.*)", readme, re.MULTILINE):
        done = command(*shlex.split(line, comments=True))
        assert done.returncode == 0, done.stderr
    assert pl.read_csv("forecast.csv").height == 48
    assert pl.read_csv("predictions.csv").height == pl.read_csv("bikes.csv").height
    assert "holds something else" in command("demo", "--data", data).stderr
    assert pl.read_csv(data).height == TABLE.height


def test_predictions_go_to_stdout_and_the_summary_to_stderr(data):
    done = command("run", data, *FLAGS)
    assert_same(pl.read_csv(io.StringIO(done.stdout))[NUMBERS], predict(TABLE, **DAILY)[NUMBERS])
    assert "960 learned" in done.stderr


def test_a_new_process_goes_on_where_the_last_stopped(data):
    predict(TABLE[:501], state="job.dl", **DAILY)
    done = command("run", data, "--state", "job.dl", "--out", "out.parquet", "--json")
    assert_same(pl.read_parquet("out.parquet")[NUMBERS], predict(TABLE, **DAILY)[501:, NUMBERS])
    summary = json.loads(done.stdout)
    assert (summary["rows"], summary["skipped"], summary["change_points"]) == (459, 501, [])
    assert [entry["key"] for entry in summary["by_key"]] == ["s0", "s1", "s2", "s3"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing.csv", "--target", "y"], "no file nothing.csv"),
        (["in.csv", "--target", "\x1b[2Jsale"], r"no column '\x1b[2Jsale'"),
        (["in.csv", "--target", "sales", "--out", "in.csv"], "would overwrite an input"),
        (["in.csv", "--target", "sales", "--state", "no/job.dl"], "no folder"),
    ],
)
def test_bad_input_gets_one_message(data, arguments, message):
    done = command("run", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr


def test_a_pipe_gets_each_prediction_before_it_sends_the_next_row(data):
    with piped("--target", "y") as process:
        process.stdin.write("x,y\n1,7\n")
        assert process.stdout.readline() == "y,prediction\n"
        assert process.stdout.readline() == "7.0,0.0\n"
        for _ in range(3):
            process.stdin.write("1,7\n")
            assert float(process.stdout.readline().split(",")[1]) == pytest.approx(7)
        process.communicate()
    assert process.returncode == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_holds_its_state_until_it_is_killed_and_then_nothing_is_lost(data, tmp_path, ending):
    paths = {"state": "job.dl", "out": "out.csv"}
    predict(TABLE[:100], **paths, **DAILY)
    before = {name: (tmp_path / name).read_bytes() for name in paths.values()}
    with piped("--state", "job.dl", "--out", "out.csv") as process:
        process.stdin.write(data.read_text())
        while not any(path.stat().st_size for path in tmp_path.rglob(".out.csv*")):
            assert process.poll() is None
            time.sleep(0.05)
        with pytest.raises(ValueError, match="Another run"):
            predict(TABLE, state="job.dl")
        process.send_signal(ending)
        assert process.wait() != 0
        assert "Traceback" not in process.stderr.read()
    assert {name: (tmp_path / name).read_bytes() for name in before} == before
    assert_same(predict(TABLE, state="job.dl"), predict(TABLE, **DAILY)[100:])


def test_help_imports_nothing_slow(data):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *DRIFTLINE[1:], "run", "--help"], capture_output=True, text=True
    )
    assert "--target" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "numba", "sklearn"}
