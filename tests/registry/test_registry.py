"""A plugin that is broken in any way is named, and the others keep working."""

import importlib
import json
import sys
import textwrap
import types
import warnings

import attrs
import numpy as np
import pytest

import fdiv
from fdiv.cli.main import main
from fdiv.registry import catalog
from fdiv.registry.catalog import registry
from fdiv_builtin.lfda.optimizer import LocalFisher

pytestmark = pytest.mark.filterwarnings("error::fdiv.PluginWarning")

GOOD = """
import fdiv
from fdiv_builtin.lfda.optimizer import LocalFisher

class Mine(LocalFisher):
    pass

@fdiv.hookimpl
def fdiv_subspace_optimizers():
    return {"mine": Mine}
"""


def forget():
    registry.cache_clear()
    catalog._discovered.cache_clear()


@pytest.fixture(autouse=True)
def _fresh_registry(monkeypatch):
    monkeypatch.delenv("FDIV_BLOCK_PLUGINS", raising=False)
    forget()
    yield
    forget()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a distribution out as pip would, in a folder on the path."""
    modules = []

    def lay_out(package, source, point=None):
        modules.append(module := package.replace("-", "_"))
        (tmp_path / f"{module}.py").write_text(textwrap.dedent(source))
        info = tmp_path / f"{module}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[fdiv]\n{point or module} = {module}\n")
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    yield lay_out
    for module in modules:
        sys.modules.pop(module, None)


def offering(**hooks):
    """A plugin whose hooks return the given values."""
    marked = {name: fdiv.hookimpl(lambda *, x=value: x) for name, value in hooks.items()}
    return types.SimpleNamespace(**marked)


def origin(kind, name):
    return type(fdiv.component(kind, name)).__module__


def test_an_installed_plugin_is_found_by_name(install):
    install("acme-tools", GOOD, "acme")
    rows = np.random.default_rng(0).standard_normal((2, 30, 2))
    fit = fdiv.fit(*rows, {"optimizer": "mine", "n_components": 1})
    assert json.loads(fit.result.attrs["plugins"])["acme"] == "acme-tools 1.2"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import a_module_that_is_absent", "failed to import .*a_module_that_is_absent"),
        ("def (", "failed to import .SyntaxError"),
        ("raise SystemExit('two\\nlines')", "failed to import .SystemExit: two lines"),
        ("", "offers nothing"),
        (GOOD.replace("@fdiv.hookimpl", ""), "does not mark it with @fdiv.hookimpl"),
        (GOOD.replace("optimizers", "optimisers"), "did you mean 'fdiv_subspace_optimizers'"),
        (GOOD.replace("optimizers()", "optimizers(extra)"), "cannot be registered"),
        (GOOD.replace('{"mine": Mine}', "1 / 0"), "raised in fdiv_subspace_optimizers"),
        (GOOD.replace('return {"mine": Mine}', "raise SystemExit"), "raised in"),
        (GOOD.replace('{"mine": Mine}', "None"), "offers nothing"),
    ],
)
def test_a_broken_plugin_is_named_and_the_others_work(install, source, words):
    install("aaa_broken", source)
    install("zzz_sound", GOOD.replace('"mine"', '"other"'))
    with pytest.warns(fdiv.PluginWarning, match=f"plugin 'aaa_broken' .*{words}") as caught:
        assert origin("optimizer", "other") == "zzz_sound"
    assert len(caught) == 1
    with pytest.raises(fdiv.ConfigError, match=f"valid: .*lfda.*'aaa_broken' .*{words}"):
        fdiv.component("optimizer", "mine")


def test_a_warning_turned_into_an_error_loses_no_plugin(install):
    install("aaa_broken", "1 / 0")
    install("zzz_sound", GOOD)
    with pytest.raises(fdiv.PluginWarning):
        registry()
    assert origin("optimizer", "mine") == "zzz_sound"


def test_one_unmarked_hook_beside_a_marked_one_is_noticed(install):
    install("partly", GOOD + "def fdiv_presets():\n    return {}\n")
    with pytest.warns(fdiv.PluginWarning, match="defines fdiv_presets but does not mark"):
        assert origin("optimizer", "mine") == "partly"


@pytest.mark.parametrize("imported_first", [False, True])
def test_a_plugin_may_use_the_registry_while_it_is_imported(install, imported_first):
    install("aaa_eager", "import fdiv\nBASE = fdiv.component('selector', 'kfold')\n" + GOOD)
    if imported_first:
        importlib.import_module("aaa_eager")
    assert origin("optimizer", "mine") == "aaa_eager"
    assert registry().failures == []


@pytest.mark.parametrize(
    ("hook", "offer", "words"),
    [
        ("fdiv_divergences", ["kl"], "returned a list"),
        ("fdiv_divergences", {"x": LocalFisher}, "not a subclass of fdiv.Divergence"),
        ("fdiv_subspace_optimizers", {"x": LocalFisher()}, "not a subclass"),
        ("fdiv_subspace_optimizers", {3: LocalFisher}, "non-empty string"),
        ("fdiv_subspace_optimizers", {"a:b": LocalFisher}, "without a colon"),
        ("fdiv_ratio_models", {"x": fdiv.RatioModel}, "does not implement fit"),
        ("fdiv_presets", {"x": "ulsif"}, "not a config mapping"),
        ("fdiv_presets", {"x": {1: 2}}, "not a config mapping"),
        ("fdiv_problems", {"x": 3}, "not callable"),
    ],
)
def test_nonsense_is_named_and_dropped(hook, offer, words):
    before = list(registry().entries)
    with pytest.warns(fdiv.PluginWarning, match=f"plugin 'guest' .*{words}"):
        fdiv.register_plugin(offering(**{hook: offer}), "guest")
    assert registry().entries == before


def test_the_sound_part_of_an_offer_is_kept():
    plugin = offering(fdiv_subspace_optimizers={"bad": 1, "good": LocalFisher})
    with pytest.warns(fdiv.PluginWarning, match="'bad'"):
        fdiv.register_plugin(plugin, "guest")
    assert fdiv.component("optimizer", "good") == LocalFisher()


def test_a_clash_makes_the_bare_name_an_error(install):
    install("guest", GOOD.replace('"mine"', '"lfda"'))
    with pytest.warns(fdiv.PluginWarning, match="'guest' offers the optimizer 'lfda', as does"):
        registry()
    with pytest.raises(fdiv.ConfigError, match="'lfda:lfda' or 'guest:lfda'"):
        fdiv.component("optimizer", "lfda")
    assert origin("optimizer", "guest:lfda") == "guest"
    # A preset keeps its own package's component, and its config stays readable.
    estimator = fdiv.Estimator.from_config("d3-lfda")
    assert type(estimator.optimizer) is LocalFisher
    assert fdiv.Estimator.from_config(estimator.to_config()) == estimator

    fdiv.unregister_plugin("lfda")
    assert origin("optimizer", "lfda") == "guest"
    assert registry().failures == []


def test_packages_that_share_an_entry_point_name_all_stay_reachable(install):
    install("aaa", GOOD, "kernel")
    assert origin("optimizer", "aaa.kernel:mine") == "aaa"
    assert origin("model", "kernel:kernel").startswith("fdiv_builtin")


@pytest.mark.parametrize("value", ["acme", "acme-tools", "Acme_Tools", "other, acme", "x acme"])
def test_a_blocked_plugin_is_never_imported(install, monkeypatch, value):
    install("acme-tools", "1 / 0", "acme")
    monkeypatch.setenv("FDIV_BLOCK_PLUGINS", value)
    with pytest.raises(fdiv.ConfigError, match="blocked by FDIV_BLOCK_PLUGINS: acme"):
        fdiv.component("optimizer", "mine")
    assert registry().failures == []


def test_a_built_in_can_be_blocked(monkeypatch):
    monkeypatch.setenv("FDIV_BLOCK_PLUGINS", "baselines")
    assert "kliep" not in registry().names("preset")
    assert "ulsif" in registry().names("preset")


def test_a_checkout_that_was_never_installed_says_so(monkeypatch):
    monkeypatch.setattr(catalog, "entry_points", lambda group: [])
    with pytest.raises(fdiv.PluginError, match="install it"):
        fdiv.component("model", "kernel")


def test_registering_replaces_and_unregistering_withdraws():
    for name in ("first", "second"):
        fdiv.register_plugin(offering(fdiv_presets={name: {"preset": "ulsif"}}), "guest")
    assert {"first", "second"} & set(registry().names("preset")) == {"second"}
    fdiv.unregister_plugin("guest")
    assert "second" not in registry().names("preset")
    with pytest.raises(fdiv.ConfigError, match="unknown plugin 'guest'"):
        fdiv.unregister_plugin("guest")


def test_registering_the_same_fault_again_warns_again():
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            fdiv.register_plugin(object(), "guest")
    assert len(caught) == 2


@pytest.mark.parametrize("name", ["", "a:b", None])
def test_refuses_a_name_that_could_not_be_asked_for(name):
    with pytest.raises(fdiv.ConfigError, match="name must be"):
        fdiv.register_plugin(offering(fdiv_presets={}), name)


def test_the_command_shows_origins_settings_problems_and_blocks(install, monkeypatch, capsys):
    install("acme-tools", GOOD, "acme")
    install("broken", "1 / 0")
    monkeypatch.setenv("FDIV_BLOCK_PLUGINS", "baselines")
    assert main(["plugins"]) == 0
    out, err = capsys.readouterr()
    words = " ".join(out.split())
    assert "mine from acme (acme-tools 1.2) neighbors=7" in words
    assert "problem: plugin 'broken' failed to import (ZeroDivisionError" in words
    assert "blocked: plugin 'baselines'" in words
    assert err == ""


def test_the_command_prints_strict_json_whatever_the_defaults(capsys):
    @attrs.frozen(kw_only=True)
    class Odd(LocalFisher):
        needed: int
        limit: float = np.inf
        made: list = attrs.field(factory=list)
        table: object = types.MappingProxyType({(1, 2): np.nan})

    fdiv.register_plugin(offering(fdiv_subspace_optimizers={"odd": Odd}), "guest")
    assert main(["plugins", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    wanted = {"needed": "required", "limit": "inf", "made": "computed", "table": {"(1, 2)": "nan"}}
    assert listed["optimizers"]["odd"]["settings"].items() >= wanted.items()
    assert listed["presets"]["ulsif"]["plugin"] == "kernel"


@pytest.mark.parametrize("options", [{}, {"specname": "fdiv_future"}])
def test_an_optional_hook_needs_no_spec(options, recwarn):
    class Early:
        @fdiv.hookimpl
        def fdiv_presets(self):
            return {"early": {"preset": "ulsif"}}

        @fdiv.hookimpl(optionalhook=True, **options)
        def fdiv_later(self):
            return {}

    fdiv.register_plugin(Early(), "early")
    fdiv.unregister_plugin("early")
    assert not recwarn
