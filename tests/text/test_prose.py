"""Which columns are free text, how they are encoded, and what is kept of them."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.prose import leading_axes
from fdiv.tables.prose_rules import TextOptions
from fdiv.tables.words import words_in

RNG = np.random.default_rng(0)
N = 200


def joined(items, count, glue):
    return [glue.join(RNG.choice(items, count)) for _ in range(N)]


def encoded(values, name="said", **options):
    frame = pd.DataFrame({name: values, "x": np.arange(len(values)) % 7 / 2})
    encoding, (rows,) = encode_samples({"a": frame}, text=TextOptions(**options))
    return encoding, rows.values, frame


TAGS = [f"t{k}" for k in range(15)]
NAMES = ["Ann", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ida", "Jo", "Kim", "Lee", "Max"]
COLUMNS = {
    "messages": ("prose", joined(["my", "card", "is", "late", "why", "fee", "help"], 6, " ")),
    "russian": ("prose", joined(["карта", "не", "работает", "мой", "перевод", "где"], 6, " ")),
    "hindi": ("prose", joined(["मेरा", "कार्ड", "काम", "नहीं", "कर", "रहा"], 6, " ")),
    "chinese": ("prose", joined(["银行卡", "丢失", "我的", "转账", "失败", "怎么办"], 5, "")),
    "thai": ("prose", joined(["บัตร", "หาย", "โอนเงิน", "ไม่ได้", "ช่วย"], 5, "")),
    "logs": (
        "prose",
        [f"10:{k % 60:02}:07 {('GET', 'PUT')[k % 2]} /v1/u/{9000 + k}" for k in range(N)],
    ),
    "tags": ("prose", joined(TAGS, 3, "|")),
    "pairs of tags": ("prose", joined(TAGS[:10], 2, ",")),
    "lists": ("prose", [own.split() for own in joined(TAGS, 3, " ")]),
    "repeats": (
        "prose",
        [f"my {NAMES[k % 13]} card is {NAMES[k % 3]} late" for k in range(N - 1)] + ["no"],
    ),
    "long labels": ("text", joined(["I agree with all of it", "I do not agree with it"], 1, "")),
    "tags in brackets": ("prose", [f"<{own}>" for own in joined(TAGS, 3, "><")]),
    "stock answers": (
        "prose",
        [("ok", "all good", "thanks")[k % 3] if k % 5 else f"ring u{k}x soon" for k in range(N)],
    ),
    "sent thrice": ("prose", [f"ring u{k // 3}x or {TAGS[k // 3 % 5]}" for k in range(N)]),
    "rare places": (
        "text",
        [("Leeds", "York")[k % 2] if k % 5 else f"San Pablo{k}, CA" for k in range(N)],
    ),
    "recurring addresses": (None, [f"u{k % 40}@example.org" for k in range(N)]),
    "shared inboxes": ("text", [f"{NAMES[k % 4]}@example.org" for k in range(N)]),
    "ids": (None, [f"user-{k}" for k in range(N)]),
    "ids with a prefix": (None, [f"order no {1000 + k}" for k in range(N)]),
    "addresses": (
        None,
        [f"{x.lower()}{k}@example.org" for k, x in enumerate(joined(NAMES, 1, ""))],
    ),
    "people": (None, joined(NAMES, 3, " ")),
    "streets": (None, [f"{k} {x} Road, Leeds" for k, x in enumerate(joined(NAMES, 1, ""))]),
}


@pytest.mark.parametrize(("kind", "values"), COLUMNS.values(), ids=COLUMNS)
def test_a_column_is_text_labels_or_left_out(kind, values):
    encoding, rows, frame = encoded(values)
    assert {rule.name: rule.kind for rule in encoding.rules}.get("said") == kind
    restored = Encoding.from_json(encoding.to_json())
    assert restored == encoding
    np.testing.assert_array_equal(restored.encode(frame[::-1]).values[::-1], rows)


def test_what_may_identify_someone_is_no_word():
    text = "Mail ann@example.org or @ann, see https://a.org/ann; call 555-0199 re E42 on /u/12345"
    assert words_in([text])[1] == ["mail", "or", "see", "call", "re", "e42", "on", "u"]


def test_the_leading_axes_are_those_of_the_svd():
    rows = RNG.normal(size=(100, 30)) * 0.7 ** np.arange(30)
    cosines = np.linalg.svd(rows)[2][:4] @ leading_axes(rows, 4)
    np.testing.assert_allclose(np.abs(cosines), np.eye(4), atol=1e-3)


def test_an_empty_text_is_a_gap():
    encoding, rows, _ = encoded([None, "", "  ", *COLUMNS["messages"][1]])
    assert np.isnan(encoding.decode(rows)[:, 0]).tolist() == [True] * 3 + [False] * N


def test_a_long_text_is_cut_with_a_note():
    long = "my card " * 1250
    encoding, rows, frame = encoded([long, f"{long} fee", *COLUMNS["messages"][1]])
    assert "1 text cut at 10,000 characters" in " ".join(encoding.notes)
    np.testing.assert_array_equal(rows[0, :-1], rows[1, :-1])
    with pytest.warns(fdiv.FdivWarning, match="1 text cut"):
        encoding.encode(frame)


@pytest.mark.parametrize(("n_rows", "n_authors"), [(4, 4), (12, 2)])
def test_a_word_of_few_rows_or_authors_is_not_kept(n_rows, n_authors):
    texts = [f"{own} zqxj" if k < n_rows else own for k, own in enumerate(COLUMNS["messages"][1])]
    authors = np.where(np.arange(N) < n_rows, np.arange(N) % n_authors, np.arange(N))
    encoding = encoded(texts, units=[authors])[0]
    assert "card" in encoding.to_json()
    assert b"zqxj" not in encoding.to_json().encode() + pickle.dumps(encoding)
    assert "zqxj" not in encoding.rules[0].prose.words.names
    assert pickle.loads(pickle.dumps(encoding)).rules[0].prose.words is None
