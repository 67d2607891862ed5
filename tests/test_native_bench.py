"""kertile-bench reads its input and reports its work. KERTILE_BENCH gives the program's path."""

import json
import os
import subprocess

import pytest

from kertile import _core
from samples import hills

PROGRAM = os.environ.get("KERTILE_BENCH", "")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="KERTILE_BENCH does not name kertile-bench")


def bench(*arguments):
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def report(*arguments):
    done = bench("--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_job_and_loop_is_reported():
    found = report("--rows", 40, "--features", 2, "--levels", "0.3", "--lam", 1e-2, "--threads", 2)
    jobs = {job["job"]: job for job in found["jobs"]}
    assert len(jobs) == len(found["loops"]) == 7
    assert (jobs["grid"]["items"], jobs["grid"]["unconverged"]) == (500, 0)
    assert jobs["warm path"]["best_loss"] == pytest.approx(jobs["cold path"]["best_loss"], rel=0.02)
    assert all(loop["rate"] > 0 and loop["ceiling_rate"] > 0 for loop in found["loops"])
    assert "one solve" in bench("--rows", 40, "--only", "solve").stdout


@pytest.mark.parametrize(
    ("head", "separator", "end"),
    [
        ("a,b,y\n", ",", "\n"),
        ("0,1,y\n", ",", "\n"),
        ("", ", ", "\n\n"),
        ("a,b,y,\r", ",", ",\r"),
        ("\ufeff", "\t", "\n"),
        ('\ufeff"a; in m";"b";"y"\r\n', ";", "\r\n"),
    ],
)
def test_a_csv_file_gives_the_packages_losses(tmp_path, head, separator, end):
    X, y, _ = hills(50, 2)
    lines = (
        separator.join(map(str, [*row, target])) + end for row, target in zip(X, y, strict=True)
    )
    path = tmp_path / "data.csv"
    path.write_bytes((head + "".join(lines)).encode())
    settings = "--loss", "expectile", "--levels", 0.7, "--lam", 1e-3, "--width", 2, "--tol", 1e-9
    found = report("--csv", path, "--only", "paths", *settings)

    X, y = ((values - values.mean(axis=0)) / values.std(axis=0) for values in (X, y))
    task = _core.Task(X, y, [1] * 50, loss="expectile", levels=[0.7], tol=1e-9)
    folds = [([r for r in range(50) if r % 5 != f], range(f, 50, 5), -99, 99) for f in range(5)]
    lams = [10 ** (1 - 4 * step / 9) for step in range(10)]
    expected = task.select(folds, lams, [2])["results"]["mean_loss"].min()
    assert found["jobs"][0]["best_loss"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no line of numbers"),
        ("Title\na,y\n1,2\n", "line 1: expected features and a target"),
        (",a,y\n0,1,2\n", "line 1: column 1 has no name"),
        ("a;y\n1,5;2\n", "line 2: column 1 must be a plain number such as -1234.5; got '1,5'"),
        ("a,y\n1,2\n3,nan\n", "line 3: column 2"),
        ("1,NaN,2\n", "line 1: column 2 must be a plain number such as -1234.5; got 'NaN'"),
        ("1,2,n/a\n", "line 1: column 3 must be a plain number"),
        ("#N/A,-inf\n", "line 1: column 1 must be a plain number"),
        ("0.5,1,oops\n", "line 1: column 3 must be a plain number"),
        ("1,5;2,5\n", "line 1: column 1 must be a plain number"),
        ("a,y\n1,2,3\n", "line 2: expected 2 fields"),
        ("a,y\n1,2\n", "at least 5 rows"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    (tmp_path / "data.csv").write_text(text)
    done = bench("--csv", tmp_path / "data.csv")
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    "arguments", ["--rows 1.5", "--levels 95", "--only all", "--lam", "--size", "--blas none.so"]
)
def test_a_bad_option_is_named(arguments):
    done = bench(*arguments.split())
    assert done.returncode == 1
    assert arguments.split()[0] in done.stderr
