import ast
import importlib
from pathlib import Path

import fdiv
import fdiv_builtin

PUBLIC = {"fdiv", "fdiv.contracts", "fdiv.parallel", "fdiv.search"}


def imports(package):
    for path in Path(package.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, node.module, alias.name) for alias in node.names)
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "fdiv":
                yield path, "fdiv", node.attr


def test_the_core_never_imports_the_built_ins():
    assert not [path for path, module, _ in imports(fdiv) if module.startswith("fdiv_builtin")]


def test_the_built_ins_use_only_public_names():
    used = [item for item in imports(fdiv_builtin) if item[1].split(".")[0] == "fdiv"]
    assert used
    for path, module, name in used:
        assert module in PUBLIC, path
        assert name is None or name in importlib.import_module(module).__all__, (path, name)


def test_every_public_name_is_in_the_api_reference():
    reference = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    modules = [fdiv, *(getattr(fdiv, name) for name in fdiv._SUBMODULES)]
    for module in modules:
        for name in module.__all__:
            assert getattr(module, name) is not None
            assert f"`{name}" in reference, f"{module.__name__}.{name}"
