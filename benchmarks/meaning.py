"""Choose the embedding threshold on one part of the model-labelled pairs, and measure it on the other."""

import json
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from eneros_sim.scoring.keywords import matched_keywords
from eneros_sim.scoring.meaning import similarity

RIGHT = ("plain", "paraphrase")


class Pair(NamedTuple):
    kind: str
    similarity: float
    has_keyword: bool


def scored(part: str) -> list[Pair]:
    cases = json.loads(Path(__file__).with_name("meaning_pairs.json").read_text(encoding="utf-8"))
    return [
        Pair(kind, similarity(text, case["meaning"]), bool(matched_keywords(text, case["keywords"])))
        for case in cases
        if case["part"] == part
        for kind, texts in case["rationales"].items()
        for text in texts
    ]


def correct(pairs: list[Pair], threshold: float) -> int:
    return sum((pair.similarity >= threshold) == (pair.kind in RIGHT) for pair in pairs)


def best_threshold(pairs: list[Pair]) -> float:
    """The step of 0.05 that judges the most pairs correctly; of equals, the strictest."""
    return max((step / 20 for step in range(1, 20)), key=lambda threshold: (correct(pairs, threshold), threshold))


def main() -> None:
    choose, test = scored("choose"), scored("test")
    threshold = best_threshold(choose)
    print(f"threshold {threshold}: {correct(choose, threshold)} of {len(choose)} correct where it was chosen")
    print("kind | pairs | mean similarity | accepted by embedding | accepted by keyword")
    for kind in dict.fromkeys(pair.kind for pair in test):
        _, values, keywords = zip(*(pair for pair in test if pair.kind == kind), strict=True)
        accepted = sum(value >= threshold for value in values)
        print(f"{kind} | {len(values)} | {fmean(values):.2f} | {accepted} | {sum(keywords)}")
    by_keyword = sum(pair.has_keyword == (pair.kind in RIGHT) for pair in test)
    print(f"correct of {len(test)}: embedding {correct(test, threshold)}, keyword {by_keyword}")


if __name__ == "__main__":
    main()
