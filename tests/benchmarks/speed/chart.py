"""Queries and retraining against the collection's size, and ingest rates beside the peers'."""


def draw(figures, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update(
        {"svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}
    )
    figure, panels = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    for panel, fill in zip(panels, (_queries, _ingest, _retraining), strict=True):
        fill(panel, figures)
    figure.savefig(path, metadata={"Date": None})


def _by_size(figures, prefix=""):
    sizes = {name: str(name).removeprefix(prefix) for name in figures}
    return {
        int(size): figures[name]
        for name, size in sizes.items()
        if size.isdigit() and str(name).startswith(prefix)
    }


def _queries(panel, figures):
    measured = _by_size(figures)
    for label, name, statistic in (
        ("upload, p99", "upload_ms", "p99"),
        ("upload, median", "upload_ms", "median"),
        ("stored id, median", "id_ms", "median"),
    ):
        times = [each[name][statistic] for each in measured.values()]
        panel.plot(list(measured), times, "o-", label=label)
    panel.axhline(figures["floor"]["ms"], color="grey", linestyle=":", label="floor")
    if colmap := figures.get("colmap"):
        panel.plot(min(measured), colmap["query_ms"], "ks", label="COLMAP, mean")
    panel.set(xscale="log", ylim=0, xlabel="pictures", ylabel="ms", title="An auto query")
    panel.legend(frameon=False, fontsize=9)


def _ingest(panel, figures):
    rates = {"Floor": figures["floor"]["per_second"]}
    for size, found in _by_size(figures).items():
        rates[f"Into {size:,}"] = found["ingest"]["per_second"]
    rates["The first 1,000"] = figures["first_ingest"]["per_second"]
    if colmap := figures.get("colmap"):
        rates["COLMAP"] = colmap["per_second"]
    colours = ["grey" if name in ("Floor", "COLMAP") else "C0" for name in rates]
    panel.bar_label(panel.barh(list(rates), list(rates.values()), color=colours), padding=3)
    panel.invert_yaxis()
    panel.set(xlabel="pictures a second", title="Ingest")


def _retraining(panel, figures):
    measured = _by_size(figures, "retrain_")
    panel.plot(list(measured), [each["seconds"] for each in measured.values()], "o-")
    panel.set(xlim=0, ylim=0, xlabel="pictures", ylabel="seconds", title="Retraining")
