"""Write random knapsack problems as .opb files, for docs/tutorial.md."""

import argparse
import random
from pathlib import Path

RESOURCES = 20


def knapsack(rng: random.Random, projects: int) -> str:
    """Choose the most profitable projects, with half of the resources that all would need."""
    needs = [[rng.randint(1, 1000) for _ in range(projects)] for _ in range(RESOURCES)]
    profits = [sum(own) // RESOURCES + rng.randint(0, 500) for own in zip(*needs, strict=True)]
    rows = [f"{weighted_sum(row)} <= {sum(row) // 2} ;\n" for row in needs]
    return f"max: {weighted_sum(profits)} ;\n" + "".join(rows)


def weighted_sum(coefficients: list[int]) -> str:
    return " ".join(f"+{value} x{number}" for number, value in enumerate(coefficients, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description="Write random knapsack problems into a folder.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--projects", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(args.seed)
    for number in range(args.count):
        (args.folder / f"{number}.opb").write_text(knapsack(rng, args.projects))
    print(f"Wrote {args.count} problems of {args.projects} projects into {args.folder}")


if __name__ == "__main__":
    main()
