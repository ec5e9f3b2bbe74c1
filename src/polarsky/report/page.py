"""Reports: HTML pages that need no other file."""

import base64
import json
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from polarsky import __version__
from polarsky.choices import VALIDATION_FILES
from polarsky.files import staged

_VALIDATION_VERSION = 1
_TEMPLATES = Environment(loader=PackageLoader("polarsky.report"), autoescape=True, undefined=StrictUndefined)


def render(template: str, figures: dict[str, Figure], **context: object) -> bytes:
    images = {name: _data_link(figure) for name, figure in figures.items()}
    # File names need not be valid text.
    return _TEMPLATES.get_template(template).render(images=images, **context).encode(errors="replace")


def write_validation_files(
    folder: Path, overwrite: bool, template: str, figures: dict[str, Figure], numbers: dict[str, Any]
) -> None:
    """The numbers as JSON, and a page that shows them as `about`."""
    numbers = {"format_version": _VALIDATION_VERSION, "polarsky": __version__, **numbers}
    with staged(folder, overwrite) as scratch:
        summary, report = (scratch / name for name in VALIDATION_FILES)
        summary.write_text(json.dumps(numbers, indent=2) + "\n")
        report.write_bytes(render(template, figures, about=numbers))


def _data_link(figure: Figure) -> str:
    content = BytesIO()
    figure.savefig(content, format="png", dpi=130, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
