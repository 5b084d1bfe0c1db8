import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from symgrad.estimators import NetClassifier, NetRegressor

pytestmark = pytest.mark.slow

REASON = "a weighted row and its repeats fall into different minibatches, and on different sides of the split"
EXPECTED = {f"check_sample_weight_equivalence_on_{kind}_data": REASON for kind in ("dense", "sparse")}


@parametrize_with_checks([NetRegressor(), NetClassifier()], expected_failed_checks=lambda estimator: EXPECTED)
def test_with_the_defaults(estimator, check):
    check(estimator)


WHOLE_BATCH = {"batch_size": None, "validation": 0, "dtype": "float64", "epochs": 200, "learning_rate": 0.01}


@parametrize_with_checks([NetRegressor(**WHOLE_BATCH), NetClassifier(**WHOLE_BATCH)])
def test_with_no_exception_where_nothing_depends_on_the_order_of_rows(estimator, check):
    check(estimator)


LBFGS = {"optimizer": "lbfgs", "validation": 0, "dtype": "float64", "epochs": 15}


@parametrize_with_checks([NetRegressor(**LBFGS), NetClassifier(**LBFGS)])
def test_with_lbfgs(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [NetRegressor(epochs=2), NetClassifier(epochs=2)])
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
