"""The suite's specs: boxes/ on intervals and boxes, models/ with shapes, materials, integrals and families."""

from pathlib import Path

FOLDER = Path(__file__).parent
PROBLEMS = {path.stem: path for path in sorted(FOLDER.glob("*/*.pde"))}

# The gallery, which holds the paper's examples.
SPECS = FOLDER.parents[1] / "specs"
