"""Score how goals are read, by the rules or by any model.

    python benchmarks/goals.py [--llm-url URL] [--model NAME] [--half tuning]

A reading is right if it has exactly the labelled questions, or refuses a goal that has none. It is
wrong if it has any question that was not asked. Otherwise the goal, or a part of it, was refused.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from time import monotonic

import yaml

from qad_agents.goals.by_model import read
from qad_agents.models import open_model
from qad_agents.records import Case
from qad_agents.request import new_request
from qad_agents.turn import Session, Turn
from qad_core.base.errors import QadError
from qad_core.runs.questions import Question, read_questions

GOALS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8"))


def meaning(question: Question) -> str:
    """The order of values changes nothing."""
    keys = question.model_dump()
    keys["within"] = {key: sorted(map(str, values)) for key, values in keys["within"].items()}
    keys["values"] = sorted(map(str, keys.get("values", [])))
    return json.dumps(keys, sort_keys=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm-url")
    parser.add_argument("--model")
    parser.add_argument("--half", choices=list(GOALS), default="held_aside")
    parser.add_argument("--first", type=int, default=0, help="How many goals to skip.")
    args = parser.parse_args()
    policy = "model" if args.llm_url or args.model else "rules"
    tally: Counter[str] = Counter()
    for goal, labelled in [*GOALS[args.half].items()][args.first :]:
        request = new_request(
            Path(), goal=goal, policy=policy, llm_url=args.llm_url, model=args.model
        )
        if model := open_model(request, args.model):
            model.check()
        session = Session(None, model, False, monotonic(), lambda _: None)  # type: ignore[arg-type]
        try:
            questions = read(Turn(session, Case(id="", request=request), "planner")).questions
            said = " ".join(map(str, questions))
        except QadError as error:
            if not str(error).startswith("Cannot read"):
                raise
            questions, said = [], str(error).partition(" Ask,")[0]
        found, right = ({*map(meaning, each)} for each in (questions, read_questions(labelled)))
        tally[score := "right" if found == right else "refused" if found < right else "wrong"] += 1
        print(f"{score}: {goal}" + f"\n    {said}" * (score != "right"), flush=True)
    n = tally.total()
    print(", ".join(f"{tally[s]} {s} ({tally[s] / n:.1%})" for s in ("right", "wrong", "refused")))


if __name__ == "__main__":
    main()
