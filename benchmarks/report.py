"""Tables and the chart."""

from statistics import median


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n**{title}**\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def _number(value):
    return f"{value:.0f}" if value >= 20 else f"{value:.1f}"


class Row:
    """One call on one vocabulary. `runs` holds each contender's repeats; ours come first."""

    def __init__(self, title, runs, reference):
        self.title, self.runs, self.reference = title, runs, reference
        self.ours = next(iter(runs))

    @property
    def cells(self):
        return [(corpus, size) for size in ("large", "small") for corpus in self.runs[self.ours][0]]

    def rate(self, name, corpus, size):
        """`None` for a contender that failed, or gave other results than the reference."""
        runs, expected = self.runs[name], self.runs[self.reference][0][corpus]["check"]
        is_right = runs and all(run[corpus]["check"] == expected for run in runs)
        return median(run[corpus][size] for run in runs) if is_right else None

    def ratio(self, corpus, size):
        best = max(self.rate(name, corpus, size) or 0 for name in self.runs if name != self.ours)
        return (self.rate(self.ours, corpus, size) or 0) / best

    def is_far_behind(self, name):
        """Whether a peer has under half the speed of the best, in every cell. More runs would change no ratio."""
        peers = [each for each in self.runs if each != self.ours]
        bests = {cell: max(self.rate(each, *cell) or 0 for each in peers) for cell in self.cells}
        return all((self.rate(name, *cell) or 0) < best / 2 for cell, best in bests.items())

    def print(self):
        rows = []
        for name, runs in self.runs.items():
            rates = [self.rate(name, *cell) for cell in self.cells]
            cells = [_number(rate) if rate else "differs" if runs else "refuses" for rate in rates]
            rows.append([name, *cells, f"{max((cell['mb'] for run in runs for cell in run.values()), default=0):.0f}"])
        rows.append(["ratio to the best peer", *(f"{self.ratio(*cell):.2f}x" for cell in self.cells), ""])
        table(self.title, ["MB/s", *(f"{corpus}, {size}" for corpus, size in self.cells), "peak MB"], rows)


def jobs(title, results, notes=None):
    rows = [
        [name, f"{seconds:.2f}", f"{peak:.0f}", (notes or {}).get(name, "")]
        for name, (seconds, peak, _) in results.items()
    ]
    table(title, ["", "seconds", "peak MB", ""], rows)


def chart(rows, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 1.2 + 0.42 * len(rows)), layout="constrained")
    axes, colours = figure.subplots(), {}
    for corpus, size in rows[0].cells:
        colour = colours.setdefault(corpus, f"C{len(colours)}")
        style = {"edgecolors": colour, "facecolors": colour if size == "large" else "none"}
        axes.scatter([row.ratio(corpus, size) for row in rows], range(len(rows)), label=f"{corpus}, {size}", **style)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=1)
    axes.axvline(2, color="grey", linestyle="--", linewidth=1)
    axes.set_yticks(range(len(rows)), [row.title for row in rows])
    axes.grid(axis="y", alpha=0.3)
    axes.invert_yaxis()
    axes.set_xlabel("Speed against the fastest peer with the same results (dashed: the goal)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def headline(rows, path):
    """Large batches of the first corpus, for the README: ours, the fastest peer, and the usual library."""
    from matplotlib.figure import Figure

    cell, bars = rows[0].cells[0], {"pragya-tok": [], "the fastest other": [], "tiktoken or tokenizers": []}
    for row in rows:
        ours, usual = row.rate("pragya", *cell), row.rate(row.reference, *cell)
        for values, value in zip(bars.values(), (ours, ours / row.ratio(*cell), usual), strict=True):
            values.append(value)
    figure = Figure((9, 2.9), layout="constrained")
    axes = figure.subplots()
    for place, ((label, values), colour) in enumerate(
        zip(bars.items(), ("#1667c7", "#8e9aa8", "#d0d5db"), strict=True)
    ):
        group = axes.bar([at + 0.28 * (place - 1) for at in range(len(rows))], values, 0.27, label=label, color=colour)
        axes.bar_label(group, fmt="%.0f", fontsize=8)
    axes.set_xticks(range(len(rows)), [row.title.partition(", ")[2] for row in rows])
    axes.set_ylabel(f"MB/s on {cell[0].capitalize()} text")
    axes.margins(x=0.01, y=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
