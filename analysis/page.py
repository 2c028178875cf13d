"""One HTML file that needs nothing else: no script, font or picture is fetched, and none may run.

Functions take plain text and escape it. What they return is `Html`, and only that is let in as it is.
"""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NewType

from ..experiment.versions import VERSION
from .tables import Table, swatch

Html = NewType("Html", str)

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three more.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#332288", "#882255", "#999933", "#222222"),
)
SERIES = 2 * len(COLOURS)  # the second round is dashed
GREY = "#b4bac2"

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
STYLE = """
body { font: 15px/1.55 system-ui, sans-serif; color: #1c2128; background: #fff; margin: 0 auto;
  max-width: 1040px; padding: 32px 24px 48px; overflow-wrap: anywhere }
h1 { font-size: 27px; line-height: 1.25; margin: 0 0 4px }
h2 { font-size: 21px; margin: 44px 0 8px; padding-top: 20px; border-top: 1px solid #d8dde3 }
h3 { font-size: 16px; margin: 30px 0 6px }
p, li { max-width: 54em } p { margin: 8px 0 } a { color: #0062a0 }
small, figcaption, footer, .quiet { color: #59636e } figcaption, footer, .quiet { font-size: 13.5px }
footer { margin-top: 48px } .quiet, figcaption { max-width: none }
nav { display: flex; flex-wrap: wrap; gap: 2px 18px; margin: 14px 0 }
.findings, .warnings { margin: 14px 0; padding: 10px 18px; list-style: none; border-left: 4px solid #0072b2;
  background: #f2f7fb } .findings li, .warnings li { margin: 5px 0; max-width: none }
.warnings { border-color: #e69f00; background: #fdf7e8; font-size: 14px }
figure { margin: 16px 0 } figure svg { display: block; max-width: 100%; height: auto }
figcaption { margin-top: 4px }
.legend { display: flex; flex-wrap: wrap; gap: 0 18px; font-size: 13.5px; margin: 4px 0; cursor: default }
.swatch { display: inline-block; width: 18px; margin-right: 7px; vertical-align: middle;
  border-top: 4px solid #b4bac2 } .line { transition: opacity .1s }
figure:has(.legend span:hover) .line { opacity: .1 }
.scroll { overflow-x: auto; margin: 12px 0 }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 5px 10px; text-align: right; border-bottom: 1px solid #e6e9ed; overflow-wrap: normal }
th { vertical-align: bottom; border-bottom: 1.5px solid #59636e; font-weight: 600 }
td { white-space: nowrap } td.label, td.list { white-space: normal }
.label { text-align: left } td:has(.swatch) { padding-left: 35px } td .swatch { margin-left: -25px }
td.label { overflow-wrap: break-word; max-width: 30em } tbody tr:hover { background: #f6f8fa }
td.list { font-size: 12.5px; color: #59636e; min-width: 10em } details { margin: 8px 0 }
summary { cursor: pointer; color: #0062a0 }
@media print { figure, table { break-inside: avoid } h2, h3 { break-after: avoid } nav { display: none } }
"""


def page(title: str, subtitle: str, parts: Iterable[Html]) -> str:
    series = "\n".join(
        f".swatch.series-{n} {{ border-top: 4px {'dotted' if n >= len(COLOURS) else 'solid'} {colour(n)} }} "
        f"figure:has(.legend span:hover .series-{n}) .line.series-{n} {{ opacity: 1 }}"
        for n in range(SERIES)
    )
    body = "\n".join(parts)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>{escape(title)}</title><style>{STYLE}{series}</style></head>
<body><h1>{escape(title)}</h1>{paragraph(subtitle, quiet=True)}
{body}
<footer>Made with Huddle {VERSION}.</footer></body></html>
"""


def colour(series: int) -> str:
    return COLOURS[series % len(COLOURS)] if 0 <= series < SERIES else GREY


def heading(text: str, level: int = 2, anchor: int | None = None) -> Html:
    mark = "" if anchor is None else f' id="part-{anchor}"'
    return Html(f"<h{level}{mark}>{escape(text)}</h{level}>")


def contents(titles: Sequence[str]) -> Html:
    """Links to the headings whose anchors are 0, 1, and so on."""
    links = "".join(f'<a href="#part-{number}">{escape(title)}</a>' for number, title in enumerate(titles))
    return Html(f"<nav>{links}</nav>" if len(titles) > 1 else "")


def paragraph(text: str, *, quiet: bool = False) -> Html:
    return Html(f'<p class="quiet">{escape(text)}</p>' if quiet else f"<p>{escape(text)}</p>")


def findings(items: Iterable[tuple[str, str]]) -> Html:
    """Each is a claim, in bold, and its grounds."""
    lines = "".join(f"<li><b>{escape(claim)}</b> {escape(grounds)}</li>" for claim, grounds in items)
    return Html(f'<ul class="findings">{lines}</ul>' if lines else "")


def warnings(items: Iterable[str]) -> Html:
    lines = "".join(f"<li>{escape(item)}</li>" for item in items)
    return Html(f'<ul class="warnings">{lines}</ul>' if lines else "")


def table(content: Table) -> Html:
    return Html(content.html())


def figure(svg: Html, caption: str, legend: Iterable[tuple[int, str]] = ()) -> Html:
    """`legend`: series and their names. Pointing at one dims the other series' lines."""
    keys = "".join(f"<span>{swatch(series)}{escape(name)}</span>" for series, name in legend)
    return Html(
        f'<figure>{svg}<div class="legend">{keys}</div><figcaption>{escape(caption)}</figcaption></figure>'
    )


def folded(summary: str, *parts: Html) -> Html:
    return Html(f"<details><summary>{escape(summary)}</summary>{''.join(parts)}</details>")
