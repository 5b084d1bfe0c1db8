import pytest
from commands import run

LOOP = "c = 0  # a running total\nfor t in range(1, T):\n    c = c + (x[t] - x[t - 1])**2\n"


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "cost.txt").write_text(LOOP, encoding="utf-8-sig")
    return path


@pytest.mark.parametrize("command", [["derive"], ["generate"], ["verify", "--no-compiled"]], ids=lambda words: words[0])
def test_a_file_is_read_as_the_same_text_would_be(command, file, capsys):
    found = run(capsys, *command, "-f", file, "--shape", "x=T")
    assert found[0] == 0 and found == run(capsys, *command, "-e", LOOP, "--shape", "x=T")


def test_check_reads_a_file(file, capsys):
    file.write_text("c = sum(x[i]**2, i)")
    assert run(capsys, "check", "-f", file, "--shape", "x=2*N", "--wrt", "x", "--formula", "2 * x")[0] == 0


@pytest.mark.parametrize(
    ("content", "others", "message"),
    [
        (b"c = x", ["-e", "c = x"], "not both"),
        (b"c = x", ["islr"], "a model or -f"),
        (b"c = x", ["-o", "cost.txt"], "uses that file"),
        (b"\xff\xfe", [], "not text"),
        (b" " * 200_000, [], "at most 100,000 characters"),
        (None, [], "No such file"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused(content, others, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / "cost.txt").write_bytes(content)
    code, _, error = run(capsys, "derive", "-f", "cost.txt", *others)
    assert code == 2 and message in error
