"""Topics and clusters as findings, in every task that has findings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

import fdiv
from fdiv.cli.main import main
from fdiv.contracts import PairSampling, Sampling
from fdiv.findings.scan import as_sets, scan_test

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
USUAL, NEW, GROWN = (1, 1, 1, 1, 1, 0), (1, 1, 1, 1, 1, 0.5), (4, 1, 1, 1, 1, 0)
QUICK = "neighbours"


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def scanned(sets, sampling, seed):
    n, none = sum(side.n_rows for side in sampling), np.zeros(len(sets), int)
    every = as_sets([np.arange(n)], n)
    return scan_test(as_sets(sets, n), every, none, none, sampling, np.random.default_rng(seed))


def test_one_set_has_the_p_value_of_fishers_test():
    found = scanned([np.r_[:14, 60:64]], PairSampling.independent([60, 60]), 0)
    exact = 2 * hypergeom.sf(13, 120, 18, 60)
    assert exact / 3 < found.p_values[0] < 1.5 * exact


def test_the_scan_keeps_its_level_where_a_group_lies_together():
    rng, rejected = np.random.default_rng(0), []
    for seed in range(40):
        groups = np.arange(400) // 10
        order = np.argsort(rng.random(40)[groups], kind="stable")
        sides = [Sampling(200, rng.uniform(1, 2, 200), own) for own in np.split(groups, 2)]
        sets = [order[k : k + 30] for k in range(0, 370, 10)]
        rejected.append(scanned(sets, PairSampling(*sides), seed).p_values.min() <= 0.05)
    assert sum(rejected) <= 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shares", "kind", "subject", "word"),
    [
        ((NEW, USUAL), "new topic", 5, "swallowed|machine|stuck"),
        ((USUAL, NEW), "lost topic", 5, "swallowed|machine|stuck"),
        ((GROWN, USUAL), "grown topic", 0, "card|lost|stolen"),
    ],
)
def test_a_topic_is_one_finding(messages, shares, kind, subject, word):
    (a, subjects), (b, others) = (messages(400, k, own) for k, own in enumerate(shares))
    found = fdiv.explain(a, b, QUICK)
    assert found["kind"].values.tolist() == [kind]
    assert found["text"].str.contains(word).all()
    truth = [np.sum(own == subject) for own in (subjects, others)]
    np.testing.assert_allclose(found["n_members"][0], truth, rtol=0.2, atol=3)
    assert found["member"].values[0, subjects != subject].sum() <= 5
    assert found["novel_share"] == pytest.approx(np.mean(subjects == 5), abs=0.015)


@pytest.mark.slow
def test_a_topic_is_confined_to_its_subgroup(messages):
    (a, subjects), b = messages(500, 0, NEW), messages(500, 1)[0]
    a.loc[subjects == 5, "channel"] = "web"
    found = fdiv.explain(a, b, QUICK)
    assert found["text"].str.startswith("where channel is 'web', message is about something").any()


@pytest.mark.slow
def test_a_topic_that_has_moved_between_subgroups_is_found(messages):
    (a, subjects), b = messages(900, 0), messages(900, 1)[0]
    a.loc[subjects == 2, "channel"] = "web"
    found = fdiv.explain(a, b, QUICK)
    assert found["text"].str.contains("where channel is .*(?:loan|rate|term|repay)").any()


@pytest.mark.slow
def test_one_author_is_no_topic_and_weights_count(messages):
    (a, subjects), b = messages(400, 0, NEW), messages(400, 1)[0]
    authors = np.where(subjects == 5, 0, 1 + np.arange(400)), 1000 + np.arange(400)
    assert not fdiv.explain(a, b, QUICK, groups=authors).sizes["finding"]
    weights = np.where(subjects == 5, 2.0, 1.0)
    found = fdiv.explain(a, b, QUICK, sample_weight=(weights, None))
    assert found["novel_share"] == pytest.approx(np.average(subjects == 5, weights=weights), 0.1)


@pytest.mark.slow
def test_a_small_class_among_vectors_is_new_and_a_shift_is_not():
    rng = np.random.default_rng(0)
    centers, (new, old) = rng.normal(size=(40, 80)), rng.integers(1, 40, (2, 500))
    new[rng.choice(500, 25, replace=False)] = 0
    a, b = (centers[own] + 0.7 * rng.normal(size=(500, 80)) for own in (new, old))
    found = fdiv.explain(a, b, QUICK)
    assert overlap(found["member"].values[0], new == 0) > 0.8
    assert found["novel_share"] == pytest.approx(0.05, abs=0.01)
    a, b = rng.normal(size=(2, 500, 80))
    assert not fdiv.explain(a + 0.1, b, QUICK)["text"].str.contains("cluster|new in kind").any()


@pytest.mark.slow
def test_the_monitor_names_a_new_topic_and_keeps_no_rare_word(messages, tmp_path):
    reference, usual, new = messages(750, 0)[0], messages(150, 1)[0], messages(150, 2, NEW)[0]
    for table in (reference, usual, new):
        table.loc[:2, "message"] += " qzxjv"
    first = fdiv.monitor(reference, usual, every=150, state=tmp_path / "state.nc")
    assert not first["alarm"].any()
    found = fdiv.monitor(None, new, state=tmp_path / "state.nc")
    assert found["alarm"].values.tolist() == [False, True]
    assert "message is about something new" in found["text"].values[1, 0]
    assert b"qzx" not in (tmp_path / "state.nc").read_bytes()


@pytest.mark.slow
def test_a_report_shows_texts_only_on_request(messages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (a, subjects), b = messages(200, 0, (1, 1, 1, 1, 1, 1)), messages(200, 1)[0]
    a["message"] += [f" <i>qzxjv{k}@example.org" for k in range(200)]
    b["message"] += " <i>qzxjv@example.org"
    a.to_csv("a.csv", index=False)
    b.to_csv("b.csv", index=False)
    options = f"a.csv b.csv --method {QUICK} --report page.html"
    main(f"fit {options} --save fit.nc".split())
    assert b"qzx" not in Path("page.html").read_bytes() + Path("fit.nc").read_bytes()
    main(f"explain {options}".split())
    assert "qzxjv" not in Path("page.html").read_text()
    main(f"explain {options} --examples".split())
    page = Path("page.html").read_text()
    shown = [k for k in range(200) if f"&lt;i&gt;qzxjv{k}@" in page]
    assert set(subjects[shown]) == {5}
    assert "<i>qzxjv" not in page


@pytest.mark.slow
def test_weights_outliers_and_information_read_the_text(messages):
    (a, subjects), b = messages(300, 0, GROWN), messages(300, 1)[0]
    weights = fdiv.importance_weights(a, b, QUICK)["weight"].values
    assert np.average(subjects == 0, weights=weights) == pytest.approx(0.2, abs=0.08)
    odd = pd.concat([b[:50], b[:1].assign(message="boil the rice and fry two eggs")])
    assert fdiv.outlier_scores(a, odd)["score"].values.argmax() == 50
    found = fdiv.mutual_information(a[["message"]], subjects == 0, permutations=0)
    assert found["mutual_information"] > 0.5


def test_the_subject_of_a_ticket_is_text_and_no_person(messages):
    new, old = (
        messages(400, seed, own)[0].rename(columns={"message": "Subject"})
        for seed, own in enumerate([NEW, USUAL])
    )
    new.loc[::6, "Subject"] = old.loc[::6, "Subject"] = "please help"
    result = fdiv.explain(new, old, QUICK)
    assert (result["kind"][0], result["column"][0]) == ("new topic", "Subject")


def test_a_text_file_has_a_message_in_each_line(messages, tmp_path):
    lines = [f"hi,{' well,' * (k % 3)} {x}" for k, x in enumerate(messages(40, 0)[0]["message"])]
    lines[5], lines[-1] = '"the quote that never ends', "Total fees are too high for me"
    (path := tmp_path / "messages.txt").write_bytes("\r\n".join(lines).encode())
    assert fdiv.read_table(path).to_numpy().tolist() == [[line] for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("usual", "new"),
    [
        ("บัตร หาย โอนเงิน ไม่ได้ รหัสผ่าน ลืม บัญชี สอบถาม", "ตู้เสีย"),
        ("カード 紛失 しました 振込 遅い 変更 手数料 残高", "システムエラー"),
    ],
)
def test_a_word_of_a_script_without_spaces_is_named_whole(usual, new):
    rng = np.random.default_rng(0)
    a, b = ([list(rng.choice(usual.split(), 5)) for _ in range(300)] for _ in "ab")
    for own in a[::8]:
        own.insert(rng.integers(6), new)
    found = fdiv.explain(*(pd.DataFrame({"m": list(map("".join, own))}) for own in (a, b)))
    assert f"({new})" in found["text"].values[0]


@pytest.mark.slow
def test_a_rare_kind_of_message_is_not_taken_for_missing_cells():
    rng = np.random.default_rng(0)
    usual = rng.choice(["No comment", "Issue resolved by agent", "Customer hung up"], 1000)
    texts = [x if k % 100 else f"Ask u{k}x to call u{k}y today" for k, x in enumerate(usual)]
    a, b = pd.DataFrame({"note": texts[:500]}), pd.DataFrame({"note": texts[500:]})
    for result in (fdiv.fit(a, b, "ulsif").result, fdiv.importance_weights(a, b, "ulsif")):
        assert "free text" in result.attrs["notes"]
        assert "enormous" not in result.attrs["notes"]


@pytest.mark.slow
@pytest.mark.parametrize("is_alike", [False, True])
def test_messages_in_several_rows_make_no_topic_but_a_burst_does(messages, is_alike):
    def with_events(seed):
        table, rng = messages(200, seed)[0], np.random.default_rng(seed)
        table = table.loc[table.index.repeat(rng.integers(1, 5, 200))]
        table = table.sample(frac=1, random_state=0, ignore_index=True)
        return table.assign(x=is_alike * table["x"] + rng.normal(size=len(table)))[["message", "x"]]

    a, b = with_events(1), with_events(2)
    clean = fdiv.explain(a, b)
    assert "message" in clean["feature"]
    assert not clean.sizes["finding"]
    a.loc[::10, "message"] = "machine swallowed it"
    assert "swallowed" in fdiv.explain(a, b)["text"].values[0]
