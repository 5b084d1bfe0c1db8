import pytest
from commands import run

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
    ended, out, err = run(capsys, *arguments)
    assert ended == status
    assert words in (err if status == 2 else out)


def test_a_report_needs_checks_and_all_of_them_passed():
    good, bad = Check("one", True, "fine"), Check("two", False, "broken")
    assert Report((good,))
    assert not Report(())
    assert not Report((good, bad))
    assert Report((good, bad)).failures == (bad,)
