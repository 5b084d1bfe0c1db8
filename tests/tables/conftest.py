import io
import json

import pandas as pd
import pytest
from commands import status_of

from symgrad.tables.reading import delimited


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        ended, printed = status_of(*arguments), capsys.readouterr()
        assert ended == status, printed.err
        return printed

    return run


@pytest.fixture
def train(run):
    def train(data, target, *options):
        return json.loads(run("train", data, "--target", target, "-o", "model", "--json", *options).out)

    return train


@pytest.fixture
def predict(run):
    return lambda *arguments: pd.read_csv(io.StringIO(run("predict", "model", *arguments).out))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 300)
