"""Query times against the collection's size, and ingest rates beside the peers'."""


def draw(figures, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update(
        {"svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}
    )
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    measured = {int(size): found for size, found in figures.items() if str(size).isdigit()}
    for label, name, statistic in (
        ("upload, p99", "upload_ms", "p99"),
        ("upload, median", "upload_ms", "median"),
        ("stored id, median", "id_ms", "median"),
    ):
        left.plot(
            list(measured), [each[name][statistic] for each in measured.values()], "o-", label=label
        )
    left.axhline(figures["floor"]["ms"], color="grey", linestyle=":", label="floor")
    rates = {
        "Floor": figures["floor"]["per_second"],
        "Lookalike, trained": figures["trained_ingest"]["per_second"],
        "Lookalike, first ingest": figures["first_ingest"]["per_second"],
    }
    if colmap := figures.get("colmap"):
        left.plot(min(measured), colmap["query_ms"], "ks", label="COLMAP")
        rates["COLMAP, trained"] = colmap["per_second"]
    left.set(xscale="log", ylim=0, xlabel="pictures", ylabel="ms", title="An auto query")
    left.legend(frameon=False, fontsize=9)
    right.bar_label(right.barh(list(rates)[::-1], list(rates.values())[::-1]), padding=3)
    right.set(xlabel="pictures a second", title="Ingest")
    figure.savefig(path, metadata={"Date": None})
