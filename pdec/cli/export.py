"""`pdec export`"""

from pathlib import Path
from typing import Any

import click

import pdec
from pdec.cli.options import PATH, point_options


@click.command("export")
@click.argument("run", type=PATH)
@click.argument("expressions", nargs=-1, metavar="[EXPR]...")
@click.option("-o", "--out", type=PATH, required=True, metavar="FILE", help="Its suffix chooses the format.")
@point_options
def export_command(run: Path, expressions: tuple[str, ...], out: Path, **where: Any) -> None:
    """Write values or the model for other tools.

    Values go to .csv, .npz, .vtu or .vtk, and the model to .onnx.
    """
    pdec.load(run).export(out, *expressions, **where)
    click.echo(f"wrote {out}")
