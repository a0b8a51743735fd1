import ast
import importlib
import re
from pathlib import Path

import fdiv
import fdiv_builtin

PUBLIC = {"fdiv", "fdiv.contracts", "fdiv.parallel", "fdiv.search"}
SHARED = ("fdiv.numerics", "fdiv.storage.pickles", "fdiv.support.extras")

ROOT = Path(__file__).parents[1]
# Each stage may import itself and those before it. docs/architecture.md gives the same order.
STAGES = """support contracts parallel numerics reading registry tables search rows inference
fitting findings results storage documents _estimator plot commands tasks testing problems
comparison sklearn cli __main__""".split()  # noqa: SIM905
SOURCES = [
    path for package in (fdiv, fdiv_builtin) for path in Path(package.__file__).parent.rglob("*.py")
]


def imports(package):
    for path in Path(package.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ((path, node.module, alias.name) for alias in node.names)
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "fdiv":
                yield path, "fdiv", node.attr


def stage_of(module, name):
    """The stage that an import reaches, also through the lazy names of fdiv and of its plots."""
    if module == "fdiv.plot" and name in fdiv.plot.__all__:
        module = getattr(fdiv.plot, name).__module__
    if module == "fdiv":
        module = (
            f"fdiv.{name}" if name in STAGES else getattr(getattr(fdiv, name), "__module__", "")
        )
    return module.split(".")[1] if module.startswith("fdiv.") else "support"


def test_imports_point_up_the_order_of_stages():
    for path, module, name in imports(fdiv):
        own = path.relative_to(Path(fdiv.__file__).parent).parts[0].removesuffix(".py")
        if "pickles" in (module.rpartition(".")[2], name):  # it imports nothing of fdiv
            continue
        if module.split(".")[0] == "fdiv" and (module, name) != ("fdiv", None):
            limit = STAGES.index("support" if own == "__init__" else own)
            assert STAGES.index(stage_of(module, name)) <= limit, (path, module, name)


def test_a_plot_is_imported_by_name_so_that_its_stage_shows():
    whole = {("fdiv", "plot"), ("fdiv.plot", None)}
    assert not [path for path, *imported in imports(fdiv) if tuple(imported) in whole]


def test_every_folder_is_a_stage():
    folders = {path.parent.name for path in Path(fdiv.__file__).parent.glob("*/__init__.py")}
    assert folders <= set(STAGES)


def test_the_plots_stub_names_the_modules_that_are_loaded():
    stub = Path(fdiv.plot.__file__).with_suffix(".pyi").read_text(encoding="utf-8")
    stated = {node.names[0].name: node.module for node in ast.parse(stub).body}
    assert stated == {name: getattr(fdiv.plot, name).__module__ for name in fdiv.plot.__all__}


def test_few_modules_stand_outside_a_folder():
    loose = {path.stem for path in Path(fdiv.__file__).parent.glob("*.py")}
    assert len(loose - {"__init__", "__main__"}) <= 5


def test_the_architecture_page_names_every_stage_in_order():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    assert re.findall(r"(?m)^\| `fdiv/(\w+)", page) == STAGES[:-1]


def test_rows_are_shuffled_in_one_place():
    shuffle = re.compile(r"\.(permutation|permuted|shuffle)\(|replace=False")
    found = {path.name for path in SOURCES if shuffle.search(path.read_text(encoding="utf-8"))}
    assert found == {"sampling.py"}


def test_the_core_never_imports_the_built_ins():
    assert not [path for path, module, _ in imports(fdiv) if module.startswith("fdiv_builtin")]


def test_the_built_ins_use_only_public_names_and_the_numerics():
    used = [item for item in imports(fdiv_builtin) if item[1].split(".")[0] == "fdiv"]
    used = [item for item in used if not item[1].startswith(SHARED)]
    assert used
    for path, module, name in used:
        assert module in PUBLIC, path
        assert name is None or name in importlib.import_module(module).__all__, (path, name)


def test_every_public_name_is_in_the_api_reference():
    pages = (ROOT / "docs" / "reference").glob("*.md")
    reference = "".join(page.read_text(encoding="utf-8") for page in pages)
    listed = re.findall(r"(?m)^\.\. auto\w+:: ([\w.]+)", reference)
    for module in [fdiv, *(getattr(fdiv, name) for name in fdiv._SUBMODULES)]:
        for name in module.__all__:
            assert getattr(module, name) is not None
            assert {module.__name__, f"{module.__name__}.{name}"} & {*listed}, name


def test_a_public_module_lists_only_its_public_names():
    modules = [fdiv.contracts.settings, *(getattr(fdiv, name) for name in fdiv._SUBMODULES)]
    for module in modules:
        listed = {name for name in dir(module) if not name.startswith("_")}
        assert listed == set(module.__all__), module.__name__
