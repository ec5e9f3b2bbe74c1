"""Reports: HTML pages that need no other file."""

import base64
from io import BytesIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

_TEMPLATES = Environment(loader=PackageLoader("polarsky.report"), autoescape=True, undefined=StrictUndefined)


def render(template: str, figures: dict[str, Figure], **context: object) -> bytes:
    images = {name: _data_link(figure) for name, figure in figures.items()}
    # File names need not be valid text.
    return _TEMPLATES.get_template(template).render(images=images, **context).encode(errors="replace")


def _data_link(figure: Figure) -> str:
    content = BytesIO()
    figure.savefig(content, format="png", dpi=130, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
