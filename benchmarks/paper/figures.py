"""The paper's figures, from one example's measurements."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.paper.examples import Example
from benchmarks.paper.measuring import RESIDUAL, Measurement
from benchmarks.paper.plans import PLAIN, REFINED, SWEEP, Run
from benchmarks.references import T, X

Results = list[tuple[Run, Measurement]]


def panels(titles: Iterable[str], heading: str, xlabel: str) -> tuple[Figure, dict[str, Axes]]:
    named = list(titles)
    figure = Figure(figsize=(4.2 * len(named) + 0.6, 3.8), layout="constrained")
    figure.suptitle(heading)
    axes = dict(zip(named, figure.subplots(1, len(named), squeeze=False)[0], strict=True))
    for title, panel in axes.items():
        panel.set(title=title, xlabel=xlabel)
    return figure, axes


def with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, fontsize="small")
    return figure


def error_panels(results: Results, xlabel: str) -> tuple[Figure, dict[str, Axes]]:
    figure, axes = panels(results[0][1].errors, results[0][0].example, xlabel)
    for quantity, panel in axes.items():
        panel.set(yscale="log", ylabel="" if quantity == RESIDUAL else "relative error")
    return figure, axes


def draw_band(panel: Axes, samples: Iterable[tuple[float, float]], label: str) -> None:
    """The mean over runs at each position, and one standard deviation about it, kept within the runs' range."""
    by_position = defaultdict(list)
    for position, value in samples:
        by_position[position].append(value)
    if not (positions := sorted(by_position)):
        return
    mean, spread, least = (np.array([f(by_position[p]) for p in positions]) for f in (np.mean, np.std, np.min))
    bars = [np.clip(mean - least, 0, spread), spread]
    panel.errorbar(positions, mean, bars, marker="o", markersize=4, capsize=3, label=label)


def by_method(results: Results) -> dict[str, Results]:
    groups = defaultdict(list)
    for run, measured in results:
        if run.method != SWEEP:
            groups[run.method].append((run, measured))
    return groups


def against_points(example: Example, results: Results) -> Figure | None:
    if len(example.counts) == 1 and not example.refinement:
        return None
    figure, axes = error_panels(results, "points")
    for method, group in by_method(results).items():
        for quantity, panel in axes.items():
            if method.endswith(REFINED) and quantity == "u":
                draw_band(panel, (sample for _, measured in group for sample in measured.rounds), method)
            else:
                draw_band(panel, ((run.count, measured.errors[quantity]) for run, measured in group), method)
    return with_legend(figure)


def against_weight(example: Example, results: Results) -> Figure | None:
    if not example.sweep:
        return None
    figure, axes = error_panels(results, "gradient weight w")
    for quantity, panel in axes.items():
        swept = [(run.settings["gradient_weight"], m.errors[quantity]) for run, m in results if run.method == SWEEP]
        plain = [m.errors[quantity] for run, m in results if (run.method, run.count) == (PLAIN, example.points)]
        draw_band(panel, swept, "gPINN")
        panel.axhline(float(np.mean(plain)), color="black", linestyle="--", label=PLAIN)
        panel.set_xscale("log")
    return with_legend(figure)


def constants_in_training(example: Example, results: Results) -> Figure | None:
    if not (true_constants := results[0][1].true_constants):
        return None
    figure, axes = panels(true_constants, f"{example.name}: {example.points} points, first seed", "step")
    for name, panel in axes.items():
        for method, group in by_method(results).items():
            measured = next(measured for run, measured in group if run.count == example.points)
            panel.semilogy(measured.steps, [values[name] for values in measured.constants], label=method)
        panel.axhline(true_constants[name], color="black", linestyle="--", label="true")
    return with_legend(figure)


def added_points(example: Example, results: Results) -> Figure | None:
    maps = {method: group[0][1].maps for method, group in by_method(results).items() if method.endswith(REFINED)}
    if not maps:
        return None
    titles = {f"{method}: |{kind}|": (method, kind) for method in maps for kind in ("error", "residual")}
    figure, axes = panels(titles, f"{example.name}: the points that RAR added, first seed", "t")
    for title, (method, kind) in titles.items():
        sizes, (x, t) = np.reshape(maps[method][kind], (len(T), len(X))).T, np.reshape(maps[method]["added"], (-1, 2)).T
        figure.colorbar(axes[title].pcolormesh(T, X, sizes, cmap="Blues"))
        axes[title].scatter(t, x, s=3, color="tab:orange")
        axes[title].set_ylabel("x")
    return figure


DRAWINGS: dict[str, Callable[[Example, Results], Figure | None]] = {
    "points": against_points,
    "weight": against_weight,
    "constants": constants_in_training,
    "rar": added_points,
}


def figures(example: Example, results: Results) -> Iterator[tuple[str, Figure]]:
    """Those that the example has, each with a file name."""
    for kind, draw in DRAWINGS.items():
        if figure := draw(example, results):
            yield f"{example.name}-{kind}.png", figure
