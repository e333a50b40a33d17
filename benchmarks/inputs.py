"""Write the two files that the suite's problems read. Both are checked in; this records how they were made."""

import numpy as np
import trimesh

from benchmarks.problems import FOLDER
from benchmarks.truths import epidemic


def write_epidemic() -> None:
    days = np.arange(7.0, 85, 7)
    table = np.column_stack([days, epidemic(days)["I"]])
    np.savetxt(FOLDER / "boxes/epidemic.csv", table, fmt="%.11g", delimiter=",", header="t,I", comments="")


def write_nut() -> None:
    nut = trimesh.creation.annulus(r_min=0.005, r_max=0.01, height=0.008, sections=6)
    nut.apply_translation([0, 0, 0.004]).export(FOLDER / "models/nut.stl", file_type="stl_ascii")


if __name__ == "__main__":
    write_epidemic()
    write_nut()
