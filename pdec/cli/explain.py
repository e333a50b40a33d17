"""`pdec explain`"""

from pathlib import Path

import click

from pdec.cli.options import PATH, const_option


@click.command("explain")
@click.argument("spec", type=PATH)
@click.option("--latex", is_flag=True, help="Print the mathematics as LaTeX.")
@click.option("--draw", type=PATH, metavar="FILE", help="Also draw the domain, each condition's place in a colour.")
@const_option
def explain_command(spec: Path, latex: bool, draw: Path | None, const: dict[str, str]) -> None:
    """Print the problem as pdec understands it."""
    from pdec.api.specs import open_spec
    from pdec.codegen import explain
    from pdec.compiler import compile_spec

    checked = open_spec(spec, const)
    click.echo(explain(compile_spec(checked), latex).rstrip("\n"))
    if draw:
        from pdec.api.problems import build
        from pdec.api.reporting import save_figure
        from pdec.output.pictures import domain_figure

        save_figure(domain_figure(build(checked)), draw)
