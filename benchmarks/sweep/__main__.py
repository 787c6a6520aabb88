"""Time every feature through each interface, beside the fastest peer, and again at ten times the size."""

from __future__ import annotations

import argparse
import logging
import warnings

from benchmarks.common import print_table
from benchmarks.sweep import control, loops, results, tools
from benchmarks.sweep.measure import HEADER, measure, print_imports, profile

PARTS = {
    "fit": loops.fit_cases,
    "ask_tell": loops.ask_tell_cases,
    "search_cv": tools.search_cv_cases,
    "integrations": tools.integration_cases,
    "rollouts": control.rollout_cases,
    "comparison": control.comparison_cases,
    "files": results.file_cases,
    "plots": results.plot_cases,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=[*PARTS, "import"], choices=[*PARTS, "import"])
    parser.add_argument("--match", default="", help="only the cases with this text in their name")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--profile", action="store_true", help="profile each case at its larger size")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for part in args.parts:
        if part == "import":
            print_imports(args.repeats)
            continue
        cases = [case for case in PARTS[part]() if args.match in case.name]
        if args.profile:
            for case in cases:
                profile(case)
        elif cases:
            print_table([part, *HEADER], (measure(case, args.repeats) for case in cases))


if __name__ == "__main__":
    main()
