"""LaTeX, Markdown, HTML and the command line."""

import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from commands import run
from graphs.costs import COSTS

import symgrad as sg
from symgrad.proof import verify
from symgrad.proof.report import Check, Report

NAMES = sg.Graph("my_name_é中 = input @ script; end = sum(exp(my_name_é中)) * α", {"input": "M,n_1", "script": "n_1"})
LONG = sg.Graph(
    "c = sum(" + " + ".join(f"sin(x + {n}) * y" for n in range(1, 15)) + ") / (x @ y)", {"x": "N", "y": "N"}
)
NETWORK = sg.Network(
    "p", [sg.Dense("K", "elu", dropout="drop_rate", lasso=1e-7), sg.Dense(3, "softmax")], "cross_entropy"
)


def compiled(latex, folder):
    """pdflatex's log."""
    (folder / "page.tex").write_text(latex, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "page.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout[-1000:]
    return result.stdout


needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@needs_latex
@pytest.mark.parametrize("form", ["index", "matrix"])
@pytest.mark.parametrize("model", ["islr", NAMES, LONG, NETWORK], ids=["islr", "names", "long", "network"])
def test_latex_compiles_within_the_margins(model, form, tmp_path):
    assert "Overfull" not in compiled(sg.derive(model).latex(form, counts=True, optimizer="adam"), tmp_path)


@needs_latex
@pytest.mark.slow
@pytest.mark.parametrize("form", ["index", "matrix"])
def test_latex_of_every_known_cost_compiles_within_the_margins(form, tmp_path):
    pages = [
        re.split(r"\\(?:begin|end)\{document\}", sg.derive(c.graph()).latex(form, counts=True)) for c in COSTS.values()
    ]
    bodies = "".join(body for _, body, _ in pages)
    assert "Overfull \\hbox" not in compiled(pages[0][0] + r"\begin{document}" + bodies + r"\end{document}", tmp_path)


def test_markdown_keeps_names_inside_its_maths():
    derivation = sg.derive(NAMES)
    page = derivation.markdown()
    assert r"\mathit{my\_name\_é中}" in page
    assert not re.search("name|script|_", re.sub(r"\$\$.*?\$\$|\$.*?\$", "", page, flags=re.DOTALL))
    assert derivation._repr_markdown_() == page
    assert "$$\n\\bar{X} = \\bar{Z}Y^{\\top}" in sg.derive(sg.Graph("Z = X @ Y", {"X": "M,P", "Y": "P,N"})).markdown()


@pytest.mark.parametrize("form", ["index", "matrix"])
def test_html_stands_alone(form):
    page = sg.derive(NETWORK).html(form)
    assert not re.search(r"<script|<link|src=|href=|https?:|@import|url\((?!#)", page)
    parts = [ElementTree.fromstring(part[0]) for part in re.finditer(r"<(math|svg)\b.*?</\1>", page, re.DOTALL)]
    arity = {"msub": 2, "msup": 2, "mfrac": 2, "munder": 2, "msubsup": 3, "munderover": 3}
    assert all(len(node) == arity[node.tag] for part in parts for node in part.iter() if node.tag in arity)
    assert len(parts) > 30
    assert "✓ passed" in page
    assert "FAILED" not in page


def test_the_drawing_sends_derivatives_only_to_what_needs_them():
    graph = sg.Graph("R = Y - W @ X; c = sum(R**2)", {"W": "K,D", "X": "D,N", "Y": "K,N"}, wrt=["W"])
    page = sg.derive(graph).html()
    assert page.count('<path class="forward"') == 4
    assert page.count('<path class="backward"') == 2
    assert re.findall('<text y="-1">(.*?)<', page) == ["R", "W", "X", "Y", "c"]


def test_html_shows_a_failed_check_as_text(monkeypatch):
    monkeypatch.setattr(verify, "tested", lambda *_, **__: Report((Check("<b>", False, "a < b"),)))
    page = sg.derive("3-2").html()
    assert "✗ FAILED</td><td>&lt;b&gt;</td><td>a &lt; b" in page


def command(capsys, *arguments):
    return run(capsys, "derive", *arguments)


def test_the_command_prints_what_python_does(capsys):
    assert command(capsys) == (0, sg.derive("islr").text(), "")
    _, page, _ = command(capsys, "-e", "Z = X @ Y", "--shape", "X=M,P", "--shape", "Y=P,N", "--wrt", "X", "--counts")
    assert "X̄ = Z̄Yᵀ" in page
    assert "Ȳ" not in page
    assert "2MNP ops" in page


def test_the_files_suffix_chooses_the_format(capsys, tmp_path):
    path = tmp_path / "page.tex"
    assert command(capsys, "mlpr", "--form", "index", "-o", str(path)) == (0, "", "")
    assert path.read_text() == sg.derive("mlpr").latex("index")
    command(capsys, "mlpr", "--format", "markdown", "-o", str(path))
    assert path.read_text() == sg.derive("mlpr").markdown()


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (["mlpr", "-e", "c = x"], "not both"),
        (["--shape", "X=M"], "goes with equations"),
        (["-e", "c = sum(X)", "--shape", "X"], "such as X=M,P"),
        (["-e", "c = sum(X)", "--shape", "X=M", "--shape", "X=N"], "twice"),
        (["-e", "c = x", "--loss", "squared"], "go with a network"),
        (["--form", "tensor"], "tensor"),
    ],
)
def test_bad_options_exit_with_2(capsys, arguments, complaint):
    status, printed, error = command(capsys, *arguments)
    assert (status, printed) == (2, "")
    assert complaint in error


def test_the_command_needs_no_numba_and_no_utf8_locale():
    script = "import sys; sys.modules['numba'] = None; from symgrad.cli import main; main(['derive', '--format=html'])"
    script = "import sys; sys.stdout.reconfigure(encoding='ascii'); " + script
    assert "β" in subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.decode()
