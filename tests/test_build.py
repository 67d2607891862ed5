"""What keeps a build portable, and the folders' dependencies pointing one way."""

import inspect
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

import kertile
from kertile import metrics, plot, risk

CPP = Path(__file__).parents[1] / "cpp"
LAYERS = [
    *["support", "losses", "simd", "kernels", "ridge", "series", "solvers", "selection"],
    "bindings",
]
PYTHON = Path(__file__).parents[1] / "python/kertile"
PYTHON_LAYERS = [
    *["_core", "_types", "_runtime", "_losses", "_parameters", "_inputs", "_validation"],
    *["_curves", "distribution", "_explanation", "_censoring", "_model"],
    *[
        "_io",
        "_saving",
        "_scorers",
        "metrics",
        "_backtests",
        "_estimators",
        "_horizons",
        "_rolling",
        "risk",
        "_distribution_plots",
        "_explanation_plots",
        "plot",
    ],
    *["__init__", "demo"],
]


@pytest.mark.skipif(not (shutil.which("c++") and shutil.which("nm")), reason="needs c++ and nm")
def test_the_simd_loops_share_no_symbol_but_their_table(tmp_path):
    """The linker would keep one copy of it, perhaps for instructions that a processor lacks."""
    target = tmp_path / "loops.o"
    flags = ["-std=c++17", "-O0", f"-I{CPP}", "-DKERTILE_LOOPS=baseline_loops"]
    subprocess.run(["c++", *flags, "-c", CPP / "simd/loops.cpp", "-o", target], check=True)
    listing = subprocess.check_output(["nm", "-gC", "--defined-only", target], text=True)
    names = {line.split(maxsplit=2)[2] for line in listing.splitlines()}
    assert {name for name in names if "kertile" in name or "std::" in name} == {
        "kertile::baseline_loops"
    }


def test_each_folder_includes_only_those_below_it():
    for path in CPP.glob("*/*.?pp"):
        for used in re.findall(r'#include "(\w+)/', path.read_text()):
            assert LAYERS.index(used) <= LAYERS.index(path.parent.name), f"{path} includes {used}"


def test_each_python_module_imports_only_those_below_it():
    for path in PYTHON.rglob("*.py"):
        own = path.relative_to(PYTHON).parts[0].removesuffix(".py")
        for used in re.findall(r"^from kertile\.(\w+)", path.read_text("utf-8"), re.MULTILINE):
            assert PYTHON_LAYERS.index(used) <= PYTHON_LAYERS.index(own), f"{path} imports {used}"


@pytest.mark.parametrize("module", [kertile, metrics, plot, risk])
def test_no_public_signature_says_any(module):
    for name in set(module.__all__) - {"instruction_set", "UnidentifiedWarning"}:  # No signatures.
        public = getattr(module, name)
        members = inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else []
        for label, function in [(name, public), *members]:
            if function.__module__.startswith("kertile") and not label.startswith("_"):
                signature = inspect.signature(function)
                types = [part.annotation for part in signature.parameters.values()]
                assert Any not in [*types, signature.return_annotation], f"{name}.{label}"
