"""One suite that every model passes."""

import copy
import gc
import pickle
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from streams import linear

import driftline as dl

ROWS = 300
NAMES = ["a", "b", "c", "d"]


def make(kind):
    X, y, signal = linear(ROWS, switch_at=150)
    X[[20, 90], [1, 3]] = np.nan
    if kind == "regressor":
        return dl.Regressor, X, y
    if kind == "binary":
        return lambda: dl.Classifier(classes=[0, 1]), X, (y > 1) * 1.0
    if kind == "multiclass":
        return lambda: dl.Classifier(classes=[0, 1, 2]), X, np.digitize(y, [0, 2]) * 1.0
    if kind == "intervals":
        return dl.Intervals, signal[:, None], y
    if kind == "portfolio":
        return lambda: dl.Portfolio(fee=0.001), np.exp(0.02 * X), y
    options = {"convex": {"convex": True}, "pinball": {"loss": "pinball", "quantile": 0.8}}.get(kind, {})
    return lambda: dl.Combiner(**options), X + signal[:, None], y


SUPERVISED = ["regressor", "binary", "multiclass", "combiner", "convex", "pinball", "intervals"]
every = pytest.mark.parametrize("kind", [*SUPERVISED, "portfolio"])
supervised = pytest.mark.parametrize("kind", SUPERVISED)
weighted = pytest.mark.parametrize("kind", SUPERVISED[:-1])


def run(model, X, y, **options):
    return model.run(relatives=X) if isinstance(model, dl.Portfolio) else model.run(X, y, **options)


def value(prediction):
    return list(prediction.values()) if isinstance(prediction, dict) else prediction


def predict_one(model, x):
    return value(getattr(model, "predict_proba_one", model.predict_one)(x))


@every
@pytest.mark.parametrize("delay", [0, 5])
def test_chunks_give_the_same_predictions_and_state(kind, delay):
    new, X, y = make(kind)
    whole = new()
    expected = run(whole, X, y, delay=delay)
    for size in 1, 7:
        model = new()
        parts = [run(model, X[i : i + size], y[i : i + size], delay=delay) for i in range(0, ROWS, size)]
        assert_array_equal(np.concatenate(parts), expected)
        assert pickle.dumps(model) == pickle.dumps(whole)


@every
def test_every_container_gives_the_same_numbers(kind):
    new, X, y = make(kind)
    names, expected = NAMES[: X.shape[1]], run(new(), X, y)
    frame = pd.DataFrame(X, columns=names)
    wide = np.repeat(X, 2, axis=1)
    forms = [
        X.tolist(),
        np.asfortranarray(X),
        wide[:, ::2],
        frame,
        frame.astype("Float64"),
        frame.to_dict("records"),
    ]
    forms += [pl.DataFrame(X, names, orient="row", nan_to_null=True), np.ma.masked_invalid(X)]
    for form in forms + [sparse.csc_array(X)] * (kind != "intervals"):
        assert_array_equal(run(new(), form, pd.Series(y)), expected)


@supervised
def test_one_row_verbs_equal_run(kind):
    new, X, y = make(kind)
    expected = new().run(X, y)
    for form in (lambda x: x), (lambda x: dict(zip(NAMES, x.tolist()))), list, pd.Series:
        model, predictions = new(), []
        for x, label in zip(X[:100], y):
            predictions.append(predict_one(model, form(x)))
            model.learn_one(form(x), label)
        assert_array_equal(predictions, expected[:100])


@supervised
def test_tickets_equal_a_delayed_run(kind):
    new, X, y = make(kind)
    y[40] = np.nan
    model, tickets = new(), []
    for t, x in enumerate(X):
        tickets.append(model.forecast(x))
        if t >= 6:
            model.resolve(pickle.loads(pickle.dumps(tickets[t - 6])), y[t - 6])
    assert_array_equal([value(ticket.value) for ticket in tickets], new().run(X, y, delay=6))


@supervised
def test_a_ticket_is_good_once_and_only_for_its_model(kind):
    new, X, y = make(kind)
    model = new()
    model.run(X, y)
    ticket = model.forecast(X[0])
    with pytest.raises(ValueError, match="another model"):
        new().resolve(ticket, y[0])
    model.resolve(ticket, y[0])
    with pytest.raises(ValueError, match="already"):
        model.resolve(ticket, y[0])


@supervised
def test_changing_the_delay_loses_no_label(kind):
    new, X, y = make(kind)
    model = new()
    for part, delay in zip(np.split(np.arange(ROWS), 4), [9, 30, 2, 200]):
        model.run(X[part], y[part], delay=delay)
    model.learn_one(X[0], y[0])
    assert (model.n_rows_, model.n_learned_, model.n_unlearned_) == (ROWS + 1, ROWS + 1, 0)


@every
@settings(derandomize=True, max_examples=8, deadline=None)
@given(t=st.integers(1, ROWS - 2), delay=st.integers(0, 9))
def test_no_prediction_depends_on_a_hidden_label_or_a_later_row(kind, t, delay):
    new, X, y = make(kind)
    changed_X, changed_y, hidden = X.copy(), y.copy(), max(t - delay, 0)
    changed_X[t + 1 :] = X[:t:-1] * 3
    changed_y[hidden:] = y[hidden:] == 0
    if kind == "portfolio":
        changed_X[t] *= [1, 2, 3, 4]
    expected = run(new(), X, y, delay=delay)[: t + 1]
    assert_array_equal(run(new(), changed_X, changed_y, delay=delay)[: t + 1], expected)


@every
def test_a_copy_goes_on_as_the_original(kind, tmp_path):
    new, X, y = make(kind)
    expected = run(new(), X, y, delay=4)
    for stop in 0, 1, 133:
        model = new()
        run(model, X[:stop], y[:stop], delay=4)
        model.save(tmp_path / "m.dl")
        for twin in (
            dl.load(tmp_path / "m.dl"),
            pickle.loads(pickle.dumps(model)),
            copy.deepcopy(model),
            model,
        ):
            assert_array_equal(run(twin, X[stop:], y[stop:], delay=4), expected[stop:])


def test_another_process_goes_on_bit_for_bit_and_compiles_nothing(tmp_path):
    new, X, y = make("regressor")
    model = new()
    model.run(X[:100], y[:100], delay=3)
    model.save(tmp_path / "m.dl")
    np.savez(tmp_path / "rest.npz", X=X[100:], y=y[100:])
    script = (
        "import logging, numpy as np, driftline as dl; logging.basicConfig(level='INFO');"
        "np.save('out.npy', dl.load('m.dl').run(**np.load('rest.npz'), delay=3))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)
    assert_array_equal(np.load(tmp_path / "out.npy"), new().run(X, y, delay=3)[100:])
    assert b"Compiling" not in done.stderr


@supervised
def test_predicting_changes_nothing(kind):
    new, X, y = make(kind)
    model = new()
    model.run(pd.DataFrame(X, columns=NAMES[: X.shape[1]]), y, delay=2)
    before = pickle.dumps(model)
    model.predict(X * 1e200)
    model.predict_one(X[0] * 1e100)
    model.predict_one({"new": 1e30})
    model.forecast(X[1] * 1e9)
    assert pickle.dumps(model) == before


@supervised
def test_what_was_last_predicted_has_no_bearing_on_what_is_learned(kind):
    (new, X, y), rng = make(kind), np.random.default_rng(0)
    X, y = X[rng.integers(0, 3, ROWS)], np.where(rng.random(ROWS) < 0.2, np.nan, y)  # rows repeat often
    if kind == "multiclass":
        new, y = dl.Classifier, np.minimum(y, np.arange(ROWS) // 50)  # and classes join late
    asked, silent = new(), new()
    for t, x in enumerate(X):
        for row in rng.integers(0, ROWS, rng.integers(3)):
            predict_one(asked, X[row])
        asked.learn_one(x, y[t])
        silent.resolve(silent.forecast(x), y[t])
    assert_array_equal(asked.predict(X), silent.predict(X))
    assert predict_one(asked, X[0]) == predict_one(silent, X[0])


@weighted
def test_weights_in_any_units_serve_about_as_well_as_weights_near_one(kind):
    new, X, y = make(kind)
    weights = np.exp(np.random.default_rng(0).normal(size=ROWS) / 2)

    def loss(predictions):
        if predictions.ndim == 2:
            return -np.log(predictions[np.arange(ROWS), y.astype(int)])[20:].mean()
        return np.abs(predictions - y)[20:].mean()

    plain, small, large, larger = (new().run(X, y, weights * unit) for unit in (1, 1e-6, 1e4, 1e9))
    assert max(loss(small), loss(large)) < 1.05 * loss(plain)
    assert_allclose(larger, large, atol=1e-5)
    chunked = new()
    first = chunked.run(X[:99], y[:99], weights[:99] * 1e4)
    rest = pickle.loads(pickle.dumps(chunked)).run(X[99:], y[99:], weights[99:] * 1e4)
    assert_array_equal(np.concatenate([first, rest]), large)


@weighted
def test_rows_without_a_label_or_weight_teach_nothing(kind):
    new, X, y = make(kind)
    skipped = np.arange(ROWS) % 7 == 3
    expected = new().run(X[~skipped], y[~skipped])
    for blank in np.nan, np.inf, None:
        model = new()
        assert_array_equal(model.run(X, np.where(skipped, blank, y))[~skipped], expected)
        assert (model.n_unlearned_, model.n_missing_) == (skipped.sum(), 2)
    for tiny in 0.0, 1e-300:
        assert_array_equal(new().run(X, y, np.where(skipped, tiny, 1.0))[~skipped], expected)
    for bad in -1.0, np.nan, np.inf:
        with pytest.raises(ValueError, match="sample weight"):
            new().run(X, y, np.where(skipped, bad, 1.0))


@weighted
def test_columns_are_matched_by_name_and_may_join(kind):
    new, X, y = make(kind)
    X[:120, 3] = np.nan
    frame, model = pd.DataFrame(X, columns=NAMES), new()
    early = model.run(frame[["a", "b", "c"]][:120], y[:120], delay=3)
    late = model.run(frame[["d", "c", "a", "b"]][120:], y[120:], delay=3)
    assert_array_equal(np.concatenate([early, late]), new().run(X, y, delay=3))
    assert list(model.feature_names_in_) == NAMES
    assert predict_one(model, {"d": 1.0, "a": None}) == predict_one(model, [np.nan, np.inf, np.nan, 1.0])


@every
def test_no_rows_and_one_row(kind):
    new, X, y = make(kind)
    model = new()
    assert len(run(model, X[:0], y[:0])) == 0
    assert len(run(model, X[:1], y[:1])) == 1
    assert len(run(model, X[:0], y[:0])) == 0


@every
def test_the_callers_arrays_and_random_state_are_untouched(kind):
    new, X, y = make(kind)
    kept, random_state = (X.copy(), y.copy()), np.random.get_state()[1].copy()
    X.flags.writeable = y.flags.writeable = False
    run(new(), X, y)
    assert_array_equal(X, kept[0])
    assert_array_equal(y, kept[1])
    assert_array_equal(np.random.get_state()[1], random_state)


@supervised
def test_bad_input_is_named_and_loses_nothing(kind):
    new, X, y = make(kind)
    model = new()
    model.run(X, y)
    before, text = pickle.dumps(model), X.astype(object)
    text[-1, 0] = "high"
    calls = {
        "299 values for 300 rows": lambda: model.run(X, y[1:]),
        "'high'": lambda: model.run(text, y),
        "delay": lambda: model.run(X, y, delay=-1),
        "features|one value": lambda: model.run(np.c_[X, X], y),
        "features|one forecast": lambda: model.learn_one(np.zeros(9), y[0]),
        "'cat'": lambda: model.learn_one(X[0], "cat"),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
    assert pickle.dumps(model) == before


@weighted
@settings(derandomize=True, max_examples=25, deadline=None)
@given(data=st.data())
def test_any_floats_give_finite_predictions(kind, data):
    new, X, y = make(kind)
    cells = st.tuples(st.integers(0, 40), st.integers(0, 3), st.floats())
    for row, column, cell in data.draw(st.lists(cells, max_size=12)):
        X[row, column] = cell
        if column == 0 and kind not in ("binary", "multiclass"):
            y[row + 1] = cell
    assert np.isfinite(new().run(X, y)).all()


def test_threads_may_predict_while_one_learns():
    X, y, _ = linear(3000)
    rows = [{f"x{j}": cell for j, cell in enumerate(x[: 1 + t // 500])} for t, x in enumerate(X.tolist())]
    model, seen = dl.Regressor(), []
    threads = [threading.Thread(target=lambda: seen.extend(map(model.predict_one, rows))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for row, label in zip(rows, y):
        model.learn_one(row, label)
    for thread in threads:
        thread.join()
    alone = dl.Regressor().partial_fit(rows, y)
    assert len(seen) == 9000 and np.isfinite(seen).all()
    assert_array_equal(model.coef_, alone.coef_)


@supervised
def test_memory_is_flat(kind):
    new, X, y = make(kind)
    model = new()
    model.run(np.tile(X, (30, 1)), np.tile(y, 30))  # so that a replay buffer has its full size
    model.forecast(X[0])
    size = len(pickle.dumps(model))
    tracemalloc.start()
    for _ in range(2000):
        model.forecast(X[0])
    model.run(np.tile(X, (40, 1)), np.tile(y, 40))
    gc.collect()
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 50_000 and len(pickle.dumps(model)) == size
