"""What keeps a build portable, and the folders' dependencies pointing one way."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

CPP = Path(__file__).parents[1] / "cpp"
LAYERS = ["support", "losses", "simd", "kernels", "ridge", "solvers", "selection", "bindings"]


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
