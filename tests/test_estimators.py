import numpy as np
import pytest
from sklearn import decomposition
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from sparsr import SparsrError, coding
from sparsr.estimators import DictionaryLearning, SparseCoder

RNG = np.random.default_rng(0)
ATOMS = RNG.normal(size=(30, 20))
ATOMS /= np.linalg.norm(ATOMS, axis=1, keepdims=True)
WEIGHTS = (1 + RNG.random((600, 30))) * (RNG.random((600, 30)).argsort() < 2)
SIGNALS = WEIGHTS @ ATOMS + RNG.normal(0, 0.02, (600, 20))
SOME = SIGNALS[:60]


def failed_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    return {result["check_name"] for result in results if result["status"] == "failed"}


@pytest.mark.parametrize(
    "options", [{}, {"transform_algorithm": "lasso_cd", "positive_code": True, "split_sign": True}]
)
def test_the_learner_passes_scikit_learns_checks(options):
    assert not failed_checks(DictionaryLearning(**options))


def test_the_coder_passes_each_of_scikit_learns_checks_on_atoms_as_long_as_its_data():
    """scikit-learn keeps a table of those lengths, but applies it only to its own class."""
    coders = [SparseCoder(ATOMS[:5, :length]) for length in (1, 2, 3, 4, 5, 10)]
    assert not set.intersection(*map(failed_checks, coders))


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("split_sign", [False, True])
@pytest.mark.parametrize("algorithm", ["lasso_lars", "lasso_cd", "threshold", "omp", "lars"])
def test_the_codes_are_scikit_learns(algorithm, split_sign, positive):
    options = {"transform_alpha": 0.1, "split_sign": split_sign, "positive_code": positive}
    ours = SparseCoder(ATOMS, transform_algorithm=algorithm, **options)
    if positive and algorithm in ("omp", "lars"):
        with pytest.raises(ValueError, match="ositive"):
            ours.transform(SOME)
        return
    theirs = decomposition.SparseCoder(ATOMS, transform_algorithm=algorithm, **options)
    codes = ours.transform(SOME)
    np.testing.assert_allclose(codes, theirs.transform(SOME), atol=1e-6)
    np.testing.assert_allclose(ours.inverse_transform(codes), theirs.inverse_transform(codes))


@pytest.mark.parametrize("algorithm", ["oomp", "romp"])
def test_sparsrs_own_pursuits_are_offered(algorithm):
    coder = SparseCoder(
        ATOMS, transform_algorithm=algorithm, transform_n_nonzero_coefs=4, n_jobs=-1
    )
    expected = getattr(coding, algorithm)(SOME, ATOMS, 4).toarray()
    assert np.array_equal(coder.fit_transform(SOME), expected)


@pytest.mark.parametrize("positive", [False, True])
def test_learning_takes_scikit_learns_steps_while_every_atom_is_used(positive):
    signals, start = np.abs(SOME), {}
    if positive:
        start = {"dict_init": np.abs(ATOMS[:6]), "code_init": np.zeros((60, 6))}
    options = {"alpha": 0.05, "max_iter": 8, "positive_code": positive, "positive_dict": positive}
    options["transform_algorithm"] = "lasso_cd"
    ours = DictionaryLearning(6, **options, **start)
    theirs = decomposition.DictionaryLearning(6, fit_algorithm="cd", **options, **start)
    codes = ours.fit_transform(signals)
    np.testing.assert_allclose(codes, theirs.fit(signals).transform(signals), atol=1e-4)
    np.testing.assert_allclose(ours.components_, theirs.components_, atol=1e-4)
    np.testing.assert_allclose(ours.error_, theirs.error_, rtol=1e-5)
    assert ours.n_iter_ == theirs.n_iter_


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_learning_finds_planted_atoms_and_stops(dtype):
    seen = []
    options = {"alpha": 0.3, "tol": 1e-5, "positive_code": True, "random_state": 0}
    learner = DictionaryLearning(30, callback=seen.append, **options).fit(SIGNALS.astype(dtype))
    assert np.mean((ATOMS @ learner.components_.T).max(axis=1) > 0.99) >= 0.8
    assert learner.components_.dtype == dtype
    assert (np.diff(learner.error_) < 1e-5 * learner.error_[-1]).all()
    assert [state["ii"] for state in seen] == list(range(0, learner.n_iter_ - 1, 5))
    assert learner.n_iter_ < 200


@pytest.mark.parametrize("signals", [np.zeros((5, 4)), np.ones((1, 4)), -np.ones((3, 4)), SOME])
def test_positive_atoms_stay_positive_and_short_on_any_data(signals):
    learner = DictionaryLearning(25, alpha=0.1, max_iter=5, positive_dict=True, random_state=0)
    atoms = learner.fit(signals).components_
    assert atoms.min() >= 0
    assert np.linalg.norm(atoms, axis=1).max() < 1 + 1e-9


def test_they_work_in_a_pipeline_and_a_grid_search():
    learner = DictionaryLearning(30, max_iter=15, transform_algorithm="lasso_lars", random_state=0)
    pipeline = make_pipeline(learner, LogisticRegression(alpha=0.01))
    search = GridSearchCV(pipeline, {"dictionarylearning__alpha": [0.3, 1000]}, cv=2)
    search.fit(SIGNALS, WEIGHTS[:, :5].any(axis=1))
    assert search.best_params_ == {"dictionarylearning__alpha": 0.3}
    assert search.best_score_ > 0.85


def test_an_unknown_algorithm_is_refused_before_learning():
    with pytest.raises(SparsrError, match="transform_algorithm"):
        DictionaryLearning(transform_algorithm="best").fit(SOME)
