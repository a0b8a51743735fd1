"""Files that earlier releases saved must open and predict as they did then."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.registry.catalog import registry

FILES = sorted((Path(__file__).parents[1] / "fixtures").glob("*.nc"))


def test_every_built_in_preset_has_a_file():
    presets = {
        entry.name
        for entry in registry().entries
        if entry.kind == "preset" and entry.origin.split()[0] == "fdiv"
    }
    assert "ulsif" in presets
    assert not presets - {path.stem for path in FILES}, "run python tests/fixtures/make.py"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_kept_file_predicts_as_it_did(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    fit, query = fdiv.load(path), pd.DataFrame(expected["query"])
    rtol = 1e-4 if path.stem == "mixtures" else 1e-8  # its networks work in single precision
    np.testing.assert_allclose(fit.ratio(query), expected["ratio"], rtol=rtol, atol=1e-10)
    np.testing.assert_allclose(fit.transform(query), expected["transform"], atol=1e-10)
    assert fit.result["divergence"] == expected["divergence"]
    assert "3 column(s)" in fit.summary()
    assert fit.result["feature"].values.tolist() == list(query)
    assert "3 columns" in fit._repr_html_()


@pytest.mark.parametrize("path", sorted(FILES[0].parent.glob("records/*.nc")), ids=lambda p: p.stem)
def test_a_kept_density_or_outlier_model_answers_as_it_did(path):
    kept = json.loads(path.with_name("expected.json").read_text())
    model, query, expected = fdiv.load(path), pd.DataFrame(kept["query"]), kept["files"][path.stem]
    found = model.log_density(query, expected["y"]) if "y" in expected else model.score(query)
    np.testing.assert_allclose(found, expected["found"], rtol=1e-7)
