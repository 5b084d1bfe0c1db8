"""A table made ready for training: divided, encoded and described for the model file."""

# ruff: noqa: B008 (the groups of options are frozen)

import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from symgrad.models import columns, targets
from symgrad.models.model import Model
from symgrad.tables.encoding import dataset, leaks, roles
from symgrad.tables.encoding.dataset import Dataset
from symgrad.tables.encoding.encoder import Encoder
from symgrad.tables.encoding.features import Feature
from symgrad.tables.encoding.roles import Flag, Role
from symgrad.tables.encoding.target import Target
from symgrad.tables.options import Dialect, TableOptions
from symgrad.tables.reading import names
from symgrad.tables.reading.columns import Column
from symgrad.tables.reading.frames import Table
from symgrad.tables.training import division
from symgrad.tables.training.splits import Splits


@dataclass(frozen=True)
class Description:
    """What a model file keeps of its table, to read others like it and to resume."""

    features: tuple[Feature, ...]
    target: Target
    dialect: Dialect
    test: str
    seed: int
    digest: int  # of the encoded training rows
    fit: dict[str, Any] = field(default_factory=dict)
    header: tuple[str, ...] = ()  # all the table's columns, which a file without a header must follow
    roles: dict[Flag, Role] = field(default_factory=dict)

    @staticmethod
    def of(model: Model, path: Path) -> "Description":
        try:
            described = msgspec.convert(model.table, Description)
        except msgspec.ValidationError as error:
            raise ValueError(f"{path} is not a valid model file: {error}") from None
        if sum(len(feature.names()) for feature in described.features) != len(model.inputs.centre):
            raise ValueError(f"{path} is not a valid model file: its columns do not match its inputs")
        return described


@dataclass(frozen=True)
class Problem:
    """X is filled and scaled, and y is in the user's units or class numbers. The test rows are for the score alone."""

    encoder: Encoder
    description: Description
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    rows: int  # of the table, with a target
    notes: tuple[str, ...]
    splits: Splits  # of X
    weights: np.ndarray | None = None  # likewise, with a mean of 1
    weights_test: np.ndarray | None = None
    aside: tuple[dict[Flag, Column], ...] = ({}, {})  # the columns of the roles, in training and in the test

    @property
    def target(self) -> Target:
        return self.description.target

    @property
    def classes(self) -> int | None:
        return None if self.target.classes is None else len(self.target.classes)

    def model(self, network: Any, fit: dict[str, Any]) -> Model:
        """An untrained model of this table. `fit` is kept with it, for `--resume`."""
        targets.check_single(network, self.classes)
        if (inputs := targets.sizes(network)[0]) != self.encoder.width:
            raise ValueError(f"the network takes {inputs} inputs, and the table gives {self.encoder.width}")
        if fit.get("noise") and columns.has_look_ups(network):
            raise ValueError("--noise would spoil the whole numbers that this network looks up")
        # `fit` would refuse these too, but by a row number that is not the file's.
        low, high = targets.limits(network)
        if len(outside := self.y[(self.y < low) | (self.y > high)]) and self.classes is None:
            needed = f"the loss {network.loss} needs a target from {low:g} to {high:g}"
            raise ValueError(f"{needed}, and {names.quoted(self.target.name)} holds {outside[0]:g}")
        table = msgspec.to_builtins(replace(self.description, fit=fit), enc_hook=str)
        model = Model.prepare(network, self.X, self.y, classes=self.target.classes, inputs=self.encoder.scaling)
        return replace(model, table=table, features=tuple(self.encoder.names()))

    def encoded(self, path: Table, network: Any) -> tuple[np.ndarray, ...]:
        """The X and y of a file of validation rows, and then its weights if the table has any."""
        described, (training, test) = self.description, self.aside
        data = dataset.load_like(path, self.encoder.formats, self.target, described.dialect, network, described.roles)
        roles.check_apart(training, data.by_role(), "the training rows", f"the rows of {path}")
        roles.check_apart(data.by_role(), test, f"the rows of {path}", "the test rows")
        weights = division.weights_of(data)
        return self.encoder(data), data.y, *([] if weights is None else [weights])


def prepare(
    path: Table, target: str, options: TableOptions = TableOptions(), dialect: Dialect = Dialect(), network: Any = None
) -> Problem:
    test = options.test or str(dataset.TEST_SHARE)
    dataset.share_or_file(test, "--test")  # a slip here should not wait for a long read
    return of(dataset.load(path, target, options, dialect, network), test, options.seed or 0, dialect, network=network)


def of(
    data: Dataset,
    test: str,
    seed: int,
    dialect: Dialect = Dialect(),
    encoder: Encoder | None = None,
    network: Any = None,
) -> Problem:
    """The problem that a loaded table poses. Its encoder is learnt from the training rows, unless one is given."""
    held = dataset.share_or_file(test, "--test")
    training, testing = division.split(data, held if isinstance(held, float) else 0, seed)
    encoder = encoder or Encoder.learn(training)
    notes = data.notes + encoder.notes
    if not isinstance(held, float):
        testing = dataset.load_like(held, encoder.formats, data.target, dialect, network, data.roles)
        roles.check_apart(training.by_role(), testing.by_role(), "the training rows", f"the rows of {held}")
        notes += testing.notes
    notes += tuple(division.notes(data, training, testing))
    X, y, X_test = encoder(training), training.y, encoder(testing)
    if data.placed is None:
        notes += tuple(leaks.notes(training, encoder.formats))
    splits, weights, digest = division.splits_of(training), division.weights_of(training), 0
    for array in (X, y, splits.groups, splits.time, weights):
        digest = digest if array is None else zlib.crc32(np.ascontiguousarray(array).data, digest)
    description = Description(
        encoder.features, data.target, dialect, test, seed, digest, header=data.header, roles=data.roles
    )
    problem = Problem(encoder, description, X, y, X_test, testing.y, len(data), notes, splits, weights)
    return replace(problem, weights_test=division.weights_of(testing), aside=(training.by_role(), testing.by_role()))


def resumed(model: Model, saved: Path, path: Table, target: str, options: TableOptions, dialect: Dialect) -> Problem:
    """The problem that a saved model was being trained on. Other rows would leak into its test score."""
    if model.table is None:
        raise ValueError(f"{saved} was not made from a table, so train cannot resume it")
    earlier = Description.of(model, saved)
    if target.strip().casefold() != earlier.target.name.casefold():
        raise ValueError(f"{saved} predicts {names.quoted(earlier.target.name)}, not {names.quoted(target)}")
    if flag := _contradicted(earlier, options):
        raise ValueError(f"{saved} was trained with another {flag}; --resume cannot change its task or its columns")
    encoder, dialect = Encoder(earlier.features, model.inputs), dialect.over(earlier.dialect.given())
    data = dataset.load_like(path, encoder.formats, earlier.target, dialect, model.network, earlier.roles)
    options = options.over({"test": earlier.test, "seed": earlier.seed})
    problem = of(data, options.test or earlier.test, options.seed or 0, dialect, encoder, model.network)
    if problem.description.digest != earlier.digest:
        raise ValueError(f"{saved} was trained on other rows; --resume needs the same table, --test and --seed")
    return replace(problem, description=replace(problem.description, fit=earlier.fit))


def _contradicted(earlier: Description, options: TableOptions) -> str | None:
    """An option that a saved model's task or columns are at odds with."""
    kinds = {feature.column.casefold(): feature.format.kind for feature in earlier.features}

    def named(lists: list[str] | None) -> set[str | None]:
        return {kinds.get(name.casefold()) for name in names.split(lists or [], list(kinds))}

    odds = {
        "--task": options.task not in (None, earlier.target.task),
        "--ignore": named(options.ignore) - {None},
        "--categories": named(options.categories) - {None, "text"},
    }
    for flag in roles.FLAGS:
        given, role = getattr(options, flag), earlier.roles.get(flag)
        odds[f"--{flag}"] = given is not None and (not role or given.strip().casefold() != role.column.casefold())
    return next((flag for flag, at_odds in odds.items() if at_odds), None)
