"""The few Vega-Lite drawings from which every chart is made.

A drawing holds no data and none of the user's text: a figure supplies both, as data sets and parameters,
where Vega never evaluates them. That also keeps Altair's work the same however many charts a report has.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import altair as alt

Kind = Literal["issues", "intervals", "compass", "scatter", "histograms"]

WIDTH = 400
SIDE = 356
"""Of a square plot, whose y axis takes the rest of the width."""
INK, MUTED, FAINT, WARNING = "#1d2129", "#5b6370", "#dfe2e7", "#8a4b00"
PURPLE, GREEN, GOLD = "#7048b0", "#00847a", "#7d6200"
"""For left, right and uneven."""
_GUIDE, _WASH = "#9aa1ac", "#f5f6f8"
_COLOUR, _SHAPE = alt.Color("colour:N", scale=None), alt.Shape("shape:N", scale=None)
_SIZE = alt.Size("size:Q", scale=None)
_FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
_CONFIG = {
    "font": _FONT,
    # Vega-Lite builds its descriptions as expressions, and the page describes each chart itself.
    "aria": False,
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "frame": "bounds",
        "fontSize": 15,
        "color": INK,
        "offset": 12,
        "lineHeight": 19,
    }
    | {"subtitleFontSize": 11.5, "subtitleColor": MUTED, "subtitleLineHeight": 15, "subtitlePadding": 6},
    "axis": {"labelFontSize": 11, "labelColor": MUTED, "labelPadding": 5, "gridColor": "#eef0f3"}
    | {"domain": False, "ticks": False, "tickCount": 5},
    "text": {"color": INK, "fontSize": 12, "lineBreak": "\n"},
}


def _expr(expression: str) -> Any:
    return alt.ExprRef(expr=expression)


def _data(name: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(name=name))


def _x(*, grid: bool = True) -> alt.X:
    scale = alt.Scale(domain=_expr("xDomain"), nice=False, zero=False)
    return alt.X("x:Q", scale=scale, axis=alt.Axis(title=None, grid=grid))


def _y(*, grid: bool = True) -> alt.Y:
    scale = alt.Scale(domain=_expr("yDomain"), nice=False, zero=False)
    return alt.Y("y:Q", scale=scale, axis=alt.Axis(title=None, grid=grid))


def _pixels() -> alt.Y:
    return alt.Y("y:Q", scale=None)


def _at(x: float, y: float, x2: float, y2: float) -> dict[str, Any]:
    return {"x": alt.value(x), "y": alt.value(y), "x2": alt.value(x2), "y2": alt.value(y2)}


def _footer(left: int, gap: int) -> alt.Chart:
    place = {"x": alt.value(left), "y": alt.value(_expr(f"height + {gap}"))}
    mark = _data("footer").mark_text(align="left", baseline="top", fontSize=10.5, lineHeight=14, color=MUTED)
    chart: alt.Chart = mark.encode(text="text:N", **place)
    return chart


def _once() -> alt.Chart:
    """The footer's single row, for marks that are drawn once. Vega-Lite wants an encoding, if empty."""
    chart: alt.Chart = _data("footer").encode()
    return chart


def _axis_words(axis: Literal["x", "y"]) -> list[alt.Chart]:
    """The low end, the name and the high end. An axis's own title can't come from a parameter."""
    marks = []
    aligns: tuple[Literal["left", "center", "right"], ...] = ("left", "center", "right")
    for count, align in enumerate(aligns):
        across = {"x": _expr(f"width * {count / 2}"), "y": _expr("height + 30")}
        up = {"x": -38, "y": _expr(f"height * {1 - count / 2}"), "angle": 270}
        place: dict[str, Any] = across if axis == "x" else up
        weight: Any = "bold" if count == 1 else "normal"
        marks.append(
            _once().mark_text(text=_expr(f"{axis}Words[{count}]"), align=align, fontWeight=weight, **place)
        )
    return marks


def _intervals() -> list[alt.Chart]:
    """Rows of estimates on one scale, each under its label."""
    x, y = _x(grid=False), _pixels()
    start, end = alt.value(0), alt.value(WIDTH)
    span: dict[str, Any] = {"x": x, "x2": "x2", "y": y, "color": _COLOUR}
    return [
        _data("tracks").mark_rule(color=FAINT).encode(x=start, x2=end, y=y),
        _data("ticks")
        .mark_tick(color=_GUIDE, size=14, thickness=1, orient="vertical")
        .encode(x=alt.X("x:Q", scale=None), y=y),
        _data("voids").mark_rule(color=FAINT, strokeDash=[2, 4]).encode(x=start, x2=end, y=y),
        _data("rows").mark_text(align="left", dy=-16).encode(x=start, y=y, text="label:N"),
        _data("rows")
        .mark_text(align="right", dy=-16, fontWeight="bold")
        .encode(x=end, y=y, text="note:N", color=_COLOUR),
        _data("cloud").mark_circle(size=22, opacity=0.3).encode(x=x, y=y, color=_COLOUR),
        _data("bands").mark_rule(strokeWidth=13, opacity=0.25).encode(**span),
        _data("spans").mark_rule(strokeWidth=2).encode(**span),
        _data("bounds").mark_rule(strokeWidth=2, strokeDash=[5, 3]).encode(**span),
        _data("points").mark_circle(size=70, opacity=1).encode(x=x, y=y, color=_COLOUR, tooltip="tip:N"),
        *_axis_words("x"),
        _footer(0, 48),
    ]


def _issues() -> list[alt.Chart]:
    """A bar for each issue, beside its name."""
    start = WIDTH - 170
    scale = alt.Scale(domain=[-1, 1], range=[start, WIDTH], nice=False)
    x, y = alt.X("x:Q", scale=scale, axis=alt.Axis(title=None, values=[-1, 0, 1], orient="top")), _pixels()
    colour = _expr(f"datum.x < 0 ? '{PURPLE}' : '{GREEN}'")
    known, missing = (_data("issues").transform_filter(f"{no}isValid(datum.x)") for no in ("", "!"))
    middle = (start + WIDTH) / 2
    return [
        _data("issues")
        .mark_text(align="left", fontSize=10.5, limit=start - 8, x=0)
        .encode(y=y, text="label:N"),
        known.mark_rule(strokeWidth=9, color=colour, opacity=0.8).encode(x=x, x2=alt.value(middle), y=y),
        missing.mark_text(text="no answer", fontSize=10.5, color=MUTED, x=middle).encode(y=y),
        _once().mark_rule(color=_GUIDE).encode(**_at(middle, 0, middle, _expr("height"))),
        _data("dots").mark_text(fontSize=10, fontWeight="bold").encode(x=x, y=y, text="mark:N"),
        _once().mark_text(text="← left", align="left", color=PURPLE, x=start, y=-26),
        _once().mark_text(text="right →", align="right", color=GREEN, x=WIDTH, y=-26),
        _footer(0, 12),
    ]


def _framing() -> list[alt.Chart]:
    """What lies over either square plot."""
    stamp = _data("stamp").mark_text(fontSize=30, fontWeight="bold", color=WARNING, x=SIDE / 2, y=44)
    return [stamp.encode(text="text:N"), *_axis_words("x"), *_axis_words("y"), _footer(SIDE - WIDTH, 48)]


def _compass() -> list[alt.Chart]:
    """Named points with their intervals and clouds. Names are laid out in pixels."""
    point: dict[str, Any] = {"x": _x(grid=False), "y": _y(grid=False), "color": _COLOUR}
    pixel: dict[str, Any] = {"x": alt.X("x:Q", scale=None), "y": _pixels()}
    weight = _expr("datum.main ? 'bold' : 'normal'")
    return [
        _once().mark_rect(color=_WASH).encode(**_at(0, 0, SIDE, SIDE)),
        _once().mark_rule(color=_GUIDE).encode(**_at(0, SIDE / 2, SIDE, SIDE / 2)),
        _once().mark_rule(color=_GUIDE).encode(**_at(SIDE / 2, 0, SIDE / 2, SIDE)),
        _data("cloud").mark_point(filled=True, size=26, opacity=0.3).encode(**point, shape=_SHAPE),
        _data("lines").mark_rule(opacity=0.35).encode(**point, x2="x2", y2="y2"),
        _data("leaders").mark_rule(color=INK, strokeWidth=0.7).encode(**pixel, x2="x2", y2="y2"),
        _data("points")
        .mark_point(filled=True, opacity=1, stroke="white", strokeWidth=1)
        .encode(**point, shape=_SHAPE, size=_SIZE, tooltip="tip:N"),
        _data("names")
        .mark_text(fontSize=11.5, fontWeight=weight, stroke=_WASH, strokeWidth=3, opacity=0.85)
        .encode(**pixel, text="text:N"),
        _data("names").mark_text(fontSize=11.5, fontWeight=weight).encode(**pixel, text="text:N"),
        *_framing(),
    ]


def _scatter() -> list[alt.Chart]:
    """A mark for each item, fitted lines, and a key above them."""
    point: dict[str, Any] = {"x": _x(), "y": _y(), "color": _COLOUR}
    key: dict[str, Any] = {"x": alt.value(4), "y": _pixels()}
    return [
        _once().mark_rule(color=_GUIDE, strokeDash=[4, 3]).encode(**_at(0, SIDE, SIDE, 0)),
        _data("cloud")
        .mark_point(filled=True, opacity=0.55)
        .encode(**point, shape=_SHAPE, size=_SIZE, tooltip="tip:N"),
        _data("lines").mark_rule(strokeWidth=2.5, clip=True).encode(**point, x2="x2", y2="y2"),
        _data("key").mark_point(filled=True, size=90, opacity=1).encode(**key, color=_COLOUR, shape=_SHAPE),
        _data("key").mark_text(align="left", dx=12).encode(**key, text="text:N"),
        *_framing(),
    ]


def _histograms() -> list[alt.Chart]:
    """Small bar charts under their items' text, laid out in pixels."""
    x, y = alt.X("x:Q", scale=None), _pixels()
    return [
        _data("headings")
        .mark_text(align="left", baseline="top", lineHeight=15)
        .encode(x=x, y=y, text="text:N"),
        _data("bars").mark_rect(color="#566277").encode(x=x, x2="x2", y=y, y2="y2", tooltip="tip:N"),
        _data("labels").mark_text(fontSize=10, color=MUTED).encode(x=x, y=y, text="text:N"),
        _footer(0, 6),
    ]


_LAYERS: dict[Kind, Callable[[], list[alt.Chart]]] = {
    "issues": _issues,
    "intervals": _intervals,
    "compass": _compass,
    "scatter": _scatter,
    "histograms": _histograms,
}


@cache
def drawing(kind: Kind) -> dict[str, Any]:
    layers = alt.layer(*_LAYERS[kind]()).to_dict(validate=False)
    width = SIDE if kind in ("compass", "scatter") else WIDTH
    return layers | {"config": _CONFIG, "width": width, "padding": 14, "background": "white"}
