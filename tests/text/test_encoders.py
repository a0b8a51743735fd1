import sys

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.cli.main import main
from fdiv.registry.encoders import find_encoder

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
MINILM = "Xenova/all-MiniLM-L6-v2"


def letters(texts):
    return [[text.count(sign) for sign in "aeiouw"] for text in texts]


class Plugin:
    @fdiv.hookimpl
    def fdiv_encoders(self):
        return {"letters": letters}


@pytest.fixture
def pair(messages):
    return messages(80, 0, (1, 0, 0, 0, 0, 2))[0], messages(80, 1)[0]


@pytest.fixture
def plugin():
    fdiv.register_plugin(Plugin(), "counting")
    yield
    fdiv.unregister_plugin("counting")


@pytest.mark.slow
def test_a_function_is_named_in_the_file_and_must_be_given_again(pair, tmp_path):
    fit = fdiv.fit(*pair, "neighbours", encoders={"Message": letters})
    fit.save(path := tmp_path / "fit.nc")
    with pytest.raises(fdiv.ConfigError, match="function letters, and a file holds no code"):
        fdiv.load(path).ratio(pair[0])
    again = fdiv.load(path, encoders={"message": letters})
    np.testing.assert_array_equal(again.ratio(pair[0]), fit.ratio(pair[0]))
    with pytest.raises(fdiv.ConfigError, match="no column 'x'"):
        fdiv.load(path, encoders={"x": letters})


@pytest.mark.slow
@pytest.mark.usefixtures("plugin")
def test_a_plugins_encoder_serves_the_commands(pair, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, table in zip("ab", pair, strict=True):
        table.to_csv(f"{name}.csv", index=False)
    main(
        [
            "fit",
            "a.csv",
            "b.csv",
            "--method",
            "neighbours",
            "--encoder",
            "message=letters",
            "--save",
            "f.nc",
        ]
    )
    assert "encoded by the encoder 'letters' as 6 numbers" in capsys.readouterr().out
    assert main(["score", "f.nc", "a.csv", "--out", "r.csv"]) == 0
    fit = fdiv.fit("a.csv", "b.csv", "neighbours", encoders={"message": letters})
    np.testing.assert_allclose(pd.read_csv("r.csv")["ratio"], fit.ratio("a.csv"))


@pytest.mark.parametrize(
    ("encoders", "cause"),
    [
        ({"message": lambda texts: np.zeros(len(texts))}, r"shape \(\d+,\)"),
        ({"message": lambda texts: np.zeros((3, 2))}, r"shape \(3, 2\)"),
        ({"message": lambda texts: [[1] * len(text) for text in texts]}, "of one shape"),
        ({"message": lambda texts: np.full((len(texts), 2), np.nan)}, "NaN"),
        ({"message": "sentense"}, "unknown encoder 'sentense'"),
        ({"message": "{name"}, "no JSON"),
        ({"message": 3}, "must be a name, or a function"),
        ({"mesage": letters}, "'mesage', which is not among"),
        ({"x": letters}, "holds no text"),
        (letters, "must map columns"),
    ],
)
def test_a_bad_encoder_gets_an_error_that_names_the_cause(pair, encoders, cause):
    with pytest.raises(fdiv.FdivError, match=cause):
        fdiv.fit(*pair, encoders=encoders)


def test_a_missing_extra_is_named(pair, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(fdiv.MissingExtraError, match=r"fdiv\[text\]"):
        fdiv.fit(*pair, encoders={"message": f"sentence:{tmp_path}"})


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 15), reason="ONNX Runtime has no wheel")
class TestSentence:
    def test_a_missing_model_is_named(self, pair, tmp_path):
        for model, cause in ((tmp_path, "must have the files"), (tmp_path / "no", "is no folder")):
            with pytest.raises(fdiv.ConfigError, match=cause):
                fdiv.fit(*pair, encoders={"message": f"sentence:{model}"})

    def test_minilm_knows_a_paraphrase_from_the_hub_and_from_a_folder(self):
        from huggingface_hub import snapshot_download

        texts = ["the ATM kept my card", "cash machine swallowed it", "how to bake bread " * 400]
        vectors = find_encoder("sentence", "")(texts)
        assert vectors.shape == (3, 384)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
        assert vectors[0] @ vectors[1] > 0.35 > 0.15 > vectors[0] @ vectors[2]
        folder = snapshot_download(MINILM, allow_patterns=["tokenizer.json", "onnx/model.onnx"])
        np.testing.assert_array_equal(
            find_encoder(f"sentence:{folder}", "")(texts[:1]), vectors[:1]
        )

    def test_a_fit_with_minilm_names_the_topic_and_is_saved(self, pair, tmp_path):
        fit = fdiv.fit(*pair, "neighbours", encoders={"message": f"sentence:{MINILM}"})
        assert "message is about something new" in fit.summary()
        fit.save(tmp_path / "fit.nc")
        rows = pair[0][:5]
        np.testing.assert_array_equal(fdiv.load(tmp_path / "fit.nc").ratio(rows), fit.ratio(rows))
