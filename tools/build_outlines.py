"""Rebuild src/stormgrove/grids/outlines.npz from the npm packages us-atlas and world-atlas.

    npm pack us-atlas@3.0.1 world-atlas@2.0.2
    python tools/build_outlines.py us-atlas-3.0.1.tgz world-atlas-2.0.2.tgz

As in TopoJSON, a border is stored once, as an arc, and rings list their arcs (~n for arc n reversed).
"""

import json
import sys
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np

TARGET = Path(__file__).resolve().parents[1] / "src/stormgrove/grids/outlines.npz"


def read_atlas(package, file, layer, arcs):
    """Polygons by region name. Their arcs are added to `arcs`, in thousandths of a degree."""
    with tarfile.open(package) as archive:
        topology = json.load(archive.extractfile(f"package/{file}"))
    first, transform = len(arcs), topology["transform"]
    for steps in topology["arcs"]:
        degrees = np.cumsum(steps, axis=0) * transform["scale"] + transform["translate"]
        arcs.append(np.round(degrees * 1000).astype(np.int32))
    regions = {}
    for shape in topology["objects"][layer]["geometries"]:
        polygons = shape["arcs"] if shape["type"] == "MultiPolygon" else [shape["arcs"]]
        regions.setdefault(shape["properties"]["name"], []).extend(
            [[arc + first if arc >= 0 else arc - first for arc in ring] for ring in rings]
            for rings in polygons
        )
    return regions


def arc_uses(regions):
    rings = (ring for polygons in regions.values() for rings in polygons for ring in rings)
    return Counter(max(arc, ~arc) for ring in rings for arc in ring)


def main(us_atlas, world_atlas):
    arcs = []
    countries = read_atlas(world_atlas, "countries-50m.json", "countries", arcs)
    states = read_atlas(us_atlas, "states-10m.json", "states", arcs)
    by_country, by_state = arc_uses(countries), arc_uses(states)
    # The world's coasts omit lakes, so the states' own shores draw the Great Lakes.
    lakes = [arc for arc, uses in by_state.items() if uses == 1 and on_great_lakes(arcs[arc] / 1000)]
    layers = {
        "coasts": [arc for arc, uses in by_country.items() if uses == 1],
        "countries": [arc for arc, uses in by_country.items() if uses > 1],
        "states": [arc for arc, uses in by_state.items() if uses > 1] + lakes,
    }
    index = json.dumps({"countries": countries, "states": states, "layers": layers}, separators=(",", ":"))
    np.savez_compressed(
        TARGET,
        steps=np.diff(np.concatenate(arcs), axis=0, prepend=0).T.astype(np.int32, order="C"),
        lengths=np.array([len(arc) for arc in arcs], dtype=np.int32),
        index=np.frombuffer(index.encode(), dtype=np.uint8),
    )


def on_great_lakes(points):
    longitude, latitude = points.mean(axis=0)
    return -93 < longitude < -75 and 41.2 < latitude < 48.5


if __name__ == "__main__":
    main(*sys.argv[1:])
