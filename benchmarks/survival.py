"""Kill `pdec train` with SIGKILL at random moments, resume it, and compare its weights with an unbroken run's."""

import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.nn.utils import parameters_to_vector

import pdec
from benchmarks.jobs import command_line, run_all
from benchmarks.reporting import Row, print_table, save, share

SPEC = Path(__file__).parents[1] / "specs" / "burgers.pde"


@dataclass(frozen=True)
class Attempt:
    folder: Path
    steps: int
    kill_after: float | None = None

    @property
    def command(self) -> list[str]:
        options = ["--out", str(self.folder), "--steps", str(self.steps), "--tolerance", "0"]
        return [sys.executable, "-m", "pdec", "train", str(SPEC), *options]


def run(attempt: Attempt) -> Row:
    began = time.time()
    try:
        subprocess.run(attempt.command, capture_output=True, timeout=attempt.kill_after, check=True)
    except subprocess.TimeoutExpired:  # by now the process has been sent SIGKILL
        checkpoint = attempt.folder / "checkpoint.npz"
        lost = time.time() - (checkpoint.stat().st_mtime if checkpoint.exists() else began)
        resumed = subprocess.run([*attempt.command, "--resume"], capture_output=True).returncode == 0
        return {"killed after (s)": attempt.kill_after, "lost (s)": lost, "resumed": resumed}
    return {"finished after (s)": time.time() - began}


def weights(attempt: Attempt) -> torch.Tensor:
    return parameters_to_vector(pdec.load(attempt.folder).parameters())


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--steps", type=int, default=150, help="enough should pass for a few checkpoints")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        unbroken = Attempt(Path(scratch) / "unbroken", options.steps)
        seconds = run_all(run, [unbroken], options.jobs)[0]["finished after (s)"]
        moments = sorted(rng.uniform(0, seconds) for _ in range(options.kills))
        attempts = [Attempt(Path(scratch) / f"{moment}", options.steps, moment) for moment in moments]
        rows, expected = run_all(run, attempts, options.jobs), weights(unbroken)
        for attempt, row in zip(attempts, rows, strict=True):
            row["same weights"] = row.get("resumed", True) and torch.equal(weights(attempt), expected)
    save("survival", {"unbroken seconds": seconds, "kills": rows})
    print_table(f"Killed during a run of {seconds:.0f} s", rows)
    killed = [row for row in rows if "resumed" in row]
    totals = {name: share(row[name] for row in killed) for name in ("resumed", "same weights")}
    print_table("In all", [totals | {"most lost (s)": max(row["lost (s)"] for row in killed)}])


if __name__ == "__main__":
    main()
