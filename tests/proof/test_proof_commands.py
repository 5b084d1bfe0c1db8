import re
import shlex
from pathlib import Path

import pytest

from symgrad.cli import main
from symgrad.proof.report import Check, Report

PRODUCT = ["-e", "Z = X @ Y", "--shape", "X=M,P", "--shape", "Y=P,N"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["verify"], 0, "X̄ = Z̄Yᵀ"),
        (["verify", "mlpr"], 0, "stand-in"),
        (["verify", "islr", "--activation", "tanh", "--no-compiled"], 0, "8 checks passed"),
        (["verify", *PRODUCT, "--wrt", "X", "--no-compiled"], 0, "1 check passed"),
        (["verify", "-e", "c = log(-1 - u**2)", "--no-compiled"], 1, "could not be tested"),
        (["verify", "--shape", "X=2"], 2, "goes with equations"),
        (["check", "--wrt", "beta[k]", "--formula", "-(y - f) * g(z[k])"], 0, "Right"),
        (["check", "islr", "--wrt", "beta[k]", "--formula", "(y - f) * g(z[k])"], 1, "sign"),
        (["check", *PRODUCT, "--wrt", "Y", "--formula", "X.T @ Z_bar"], 0, "Proved"),
        (["check", *PRODUCT, "--wrt", "Y", "--formula", "X @ Z_bar"], 1, "Wrong shape"),
        (["check", *PRODUCT, "--wrt", "Y", "--formula", "X @"], 2, "cannot read"),
    ],
)
def test_exit_status_and_output(capsys, arguments, status, words):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    out, err = capsys.readouterr()
    assert ended.value.code == status
    assert words in (err if status == 2 else out)


def test_a_report_needs_checks_and_all_of_them_passed():
    good, bad = Check("one", True, "fine"), Check("two", False, "broken")
    assert Report((good,))
    assert not Report(())
    assert not Report((good, bad))
    assert Report((good, bad)).failures == (bad,)


@pytest.mark.parametrize("name", ["docs/exercise.md", "README.md"])
def test_a_page_shows_what_is_printed(name, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / name).read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for declaration in re.findall("```toml\n(.*?)```", page, re.S):
        Path("softmax.toml").write_text(declaration)
    for command, shown in re.findall(r"^\$ symgrad (.*?)\n(.*?)(?=^\$|^```)", page, re.M | re.S):
        if not shown:
            continue
        with pytest.raises(SystemExit):
            main(shlex.split(command, comments=True))
        printed = capsys.readouterr().out.splitlines()
        assert [line for line in shown.splitlines() if line not in (*printed, "...")] == [], printed
