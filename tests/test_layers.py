import ast
import subprocess
import sys
from pathlib import Path

import polarsky

LAYERS = ["cli", "report", "workflows", "cleaning", "dust", "inference", "sky", "learning", "sphere"]


def test_imports_run_downwards():
    root, upward = Path(polarsky.__file__).parent, []
    for depth, layer in enumerate(LAYERS):
        for path in (root / layer).rglob("*.py"):
            imports = (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom))
            upward += [
                (path.name, node.module) for node in imports if {*node.module.split(".")[1:2]} & {*LAYERS[:depth]}
            ]
    assert upward == []


def test_the_command_line_starts_without_heavy_libraries():
    code = "import sys, polarsky.cli.main; print({'numpy', 'torch', 'astropy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_resolves():
    assert [getattr(polarsky, name).__name__ for name in polarsky.__all__] == polarsky.__all__
