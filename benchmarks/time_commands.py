"""Each command on a table, and its Python call, beside the script that it replaces."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import stormgrove as sg
from stormgrove.tables import write_table

from .harness import Result, attempt, timed
from .jobs import Job, Peer, run_jobs, scratch_folder
from .peers import study, tables
from .tables import simulated_stations

ROWS, WIDE_ROWS, WIDE_FEATURES, EXPLAINED_ROWS = 10_000, 3000, 300, 300
TRAIN = "--target road --site station"
FROST = f"{TRAIN} --event <=0"
RECIPE = """
table = { path = "table.csv", site = "station" }
targets = [{ column = "road" }]
learner.name = "glm-identity"
"""


def held_out_errors(ours, theirs, score="Brier score"):
    """On the rows that both sides held out."""
    rows = pd.read_parquet(Path(ours, "predictions.parquet"))
    rows = rows.assign(peer=np.load(Path(theirs, "held_out.npy"))[rows["row"]]).dropna(subset="peer")
    own, other = (((rows[name] - rows["observed"]) ** 2).mean() for name in ("forecast", "peer"))
    return f"held-out {score} {own:.4f} against {other:.4f}, on {len(rows):,} rows"


def trainer(name, function, ours, table="table.csv", **score):
    theirs = f"peer-{function}-{ours}"
    return Peer(name, f"{function} {table} {theirs}", partial(held_out_errors, ours, theirs, **score))


def script(name, line):
    return (Peer(name, f"tables.{line}"),)


PEER_MODEL = "peer-tables.train_forest-forest"
JOBS = [
    Job(
        "a table",
        "inspect table.csv",
        partial(sg.inspect, "table.csv"),
        script("pandas", "describe table.csv"),
    ),
    Job("a table's recipe", "check recipe.toml", partial(sg.check, "recipe.toml")),
    Job(
        "a forest",
        f"train table.csv {FROST} --learner forest --out forest",
        partial(
            sg.train, "table.csv", target="road", site="station", event="<=0", learner="forest", out="forest"
        ),
        (trainer("scikit-learn script", "tables.train_forest", "forest"),),
        "forest",
    ),
    Job(
        "a forest for an amount",
        f"train table.csv {TRAIN} --learner forest --out amount",
        peers=(trainer("scikit-learn script", "tables.train_amount", "amount", score="squared error"),),
        writes="amount",
    ),
    Job(
        "the default learner",
        f"train table.csv {FROST} --out best",
        peers=(
            trainer("XGBoost script, one booster", "tables.train_booster", "best"),
            trainer("XGBoost script, the same blend", "blend.train", "best"),
        ),
        writes="best",
    ),
    Job(
        "a linear model of a table",
        "run recipe.toml --out linear",
        peers=(trainer("scikit-learn script", "tables.train_linear", "linear", score="squared error"),),
        writes="linear",
    ),
    Job(
        "",
        "predict forest table.csv --out new.csv",
        partial(sg.predict, "forest", "table.csv", out="new.csv"),
        script("scikit-learn script", f"predict {PEER_MODEL} table.csv peer.csv"),
    ),
    Job(
        "a table",
        "verify new.csv --observed road --event <=0",
        partial(sg.verify, "new.csv", observed="road", event="<=0"),
        script("scores script", "verify new.csv"),
    ),
    Job(
        f"{EXPLAINED_ROWS} rows by SHAP",
        f"explain forest table.csv --method shap --rows {EXPLAINED_ROWS} --out why",
        partial(sg.explain, "forest", "table.csv", "why", method="shap", rows=EXPLAINED_ROWS),
        script("shap script", f"explain {PEER_MODEL} table.csv peer-why {EXPLAINED_ROWS}"),
        "why",
    ),
    Job(
        "recalibrate on a table",
        "adapt forest later.csv --out adapted.sgm",
        partial(sg.adapt, "forest", "later.csv", out="adapted.sgm"),
        script("scikit-learn script", f"adapt {PEER_MODEL} later.csv adapted.joblib"),
        "adapted.sgm",
    ),
    Job("a model", "inspect forest/model.sgm", peers=script("joblib", f"describe_model {PEER_MODEL}")),
]
WIDE_JOB = Job(
    "a forest on a wide table",
    f"train wide.csv {FROST} --learner forest --out wide",
    peers=(trainer("scikit-learn script", "tables.train_forest", "wide", "wide.csv"),),
    writes="wide",
)


def loaded_model(given, size):
    seconds, model = timed(lambda: sg.load_model("forest"), repeats=5)
    yield Result("`sg.load_model`", given, seconds, "joblib", size.peer(lambda: study.saved(PEER_MODEL)))
    frame, saved = tables.read("table.csv"), size.for_growth or study.saved(PEER_MODEL)
    peer = size.peer(lambda: saved[1].predict(saved[0].predict_proba(tables.features(frame))[:, 1]))
    yield Result("`Model.predict`", given, timed(lambda: model.predict(frame))[0], "scikit-learn", peer)


def run(size):
    rows, wide_rows = size.of(ROWS), size.of(WIDE_ROWS)
    with scratch_folder():
        write_table(simulated_stations(rows), "table.csv")
        write_table(simulated_stations(rows, start="2024-01-01"), "later.csv")
        write_table(simulated_stations(wide_rows, WIDE_FEATURES), "wide.csv")
        Path("recipe.toml").write_text(RECIPE)
        yield from run_jobs(JOBS, f"{rows:,} rows", size)
        yield from attempt(loaded_model, f"{rows:,} rows", size)
        yield from run_jobs([WIDE_JOB], f"{wide_rows:,} × {WIDE_FEATURES}", size)
