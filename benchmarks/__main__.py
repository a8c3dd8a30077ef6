"""python -m benchmarks [NAME ...] [--size small|usual|large]: time jobs beside their peers."""

import argparse
import importlib
import pkgutil
from pathlib import Path

PREFIX = "time_"


def row(result):
    def figure(value, suffix=""):
        return "" if value is None else f"{value:,.0f}{suffix}" if value >= 100 else f"{value:.3g}{suffix}"

    missed = result.target and result.ratio and result.ratio < result.target
    cells = [result.job, figure(result.seconds), result.peer or "", figure(result.peer_seconds)]
    cells += [figure(result.ratio, "×"), figure(result.target, "×") + (" **missed**" if missed else "")]
    return f"| {' | '.join([*cells, result.note])} |"


def main():
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    known = [module.name.removeprefix(PREFIX) for module in modules if module.name.startswith(PREFIX)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--size", choices=["small", "usual", "large"], default="usual")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    for name in options.names or known:
        print(f"\n### {name}\n\n| Job | Ours, s | Peer | Peer, s | Ratio | Target | Note |\n{'|---' * 7}|")
        for result in importlib.import_module(f"benchmarks.{PREFIX}{name}").run(options.size):
            print(row(result), flush=True)


if __name__ == "__main__":
    main()
