"""Alula beside its peers on the CPU, in one run. Rewrites the tables of docs/benchmarks.md.

    python benchmarks/speed.py --mmpose-python PATH [--lab-python PATH] [--only SECTION...]

Run it on a quiet machine. docs/benchmarks.md says how to set up the peers.
"""

import argparse
import re
import tempfile
from pathlib import Path

import speed_commands
import speed_inference
import speed_training
from speed_setup import Setup

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
SECTIONS = {
    "crops": speed_inference.crops,
    "photos": speed_inference.photos,
    "architectures": speed_inference.architectures,
    "training": speed_training.hrnet,
    "own-animal": speed_training.own_animal,
    "commands": speed_commands.commands,
    "scaling": speed_commands.scaling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mmpose-python", type=Path, required=True)
    parser.add_argument("--lab-python", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(Path(folder), arguments.data.resolve(), arguments.mmpose_python, arguments.lab_python)
        for name in arguments.only:
            lines = []
            for row in SECTIONS[name](setup):
                lines += ["| " + " | ".join(row) + " |", *["|---" * len(row) + "|"] * (not lines)]
                print(*row, sep=" | ", flush=True)
            table = f"<!-- {name} -->\n" + "\n".join(lines) + "\n<!-- end -->"
            page = PAGE.read_text(encoding="utf-8")
            PAGE.write_text(re.sub(f"(?s)<!-- {name} -->.*?<!-- end -->", table, page), encoding="utf-8")


if __name__ == "__main__":
    main()
