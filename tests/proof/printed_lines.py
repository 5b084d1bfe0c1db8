"""The lines of a derivation, cut out of its pages as a reader would copy them."""

import re

_NO_GRADIENTS = re.compile("Forward|Model|Update|Notation|Operations")


def _sections(page, heading):
    parts = re.split(heading, page, flags=re.MULTILINE)
    return [body for title, body in zip(parts[1::2], parts[2::2]) if not _NO_GRADIENTS.match(title)]


def _wanted(lines):
    """The objective itself is no gradient, and ∇R(θ) names no array."""
    return [
        line
        for line in lines
        if not re.match(r"\s*(\$\$\s*|\\formula\{)?([JEQ] = .*(Σ_rows|\{rows\})|∇|\\nabla)", line)
    ]


def in_text(derivation, form=None, **options):
    bodies = _sections(derivation.text(form, **options), r"^(.+)\n-{4,}$")
    return _wanted(line for body in bodies for line in re.findall(r"^  +[^ =].*(?:\n +=.*)*", body, re.MULTILINE))


def in_markdown(derivation, form=None, **options):
    bodies = _sections(derivation.markdown(form, **options), r"^## (.+)$")
    return _wanted(line for body in bodies for line in re.findall(r"\$\$.*?\$\$", body, re.DOTALL))


def in_latex(derivation, form=None, **options):
    bodies = _sections(derivation.latex(form, **options), r"\\subsection\*\{(.+)\}")
    line = r"^\\formula\{(?!\\hphantom).*(?:\n\\formula\{\\hphantom.*)*"
    return _wanted(found for body in bodies for found in re.findall(line, body, re.MULTILINE))
