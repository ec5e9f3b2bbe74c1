"""The report: one HTML page that needs no other file."""

import base64
from io import BytesIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from polarsky.report.figures import draw_maps, draw_posterior, draw_spectrum
from polarsky.report.summary import describe, describe_r
from polarsky.report.tables import spectrum_table
from polarsky.workflows.result import CleanResult

_TEMPLATES = Environment(loader=PackageLoader("polarsky.report", "."), autoescape=True, undefined=StrictUndefined)


def render_report(result: CleanResult, true_r: float | None = None) -> str:
    figures = {
        "posterior": draw_posterior(result, true_r),
        "spectrum": draw_spectrum(result),
        "maps": draw_maps(result),
    }
    return _TEMPLATES.get_template("report.html").render(
        result=result,
        true_r=true_r,
        headline=describe_r(result.r),
        lensing=describe("A_lens", result.a_lens),
        bands=spectrum_table(result),
        images={name: _png(figure) for name, figure in figures.items()},
    )


def _png(figure: Figure) -> str:
    content = BytesIO()
    figure.savefig(content, format="png", dpi=130, metadata={"Software": None})
    return base64.b64encode(content.getvalue()).decode()
