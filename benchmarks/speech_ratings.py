"""Set a debate judge's scores against people's mean ratings of single speeches (Sternlicht et al. 2025).

DATA is the folder that holds judging/speeches.csv. Replies are kept in OUT, so the same command resumes.
A speech is an opening turn, which has no agreement or disagreement. A judge that writes needs two speakers,
so every speech gets the same one-line opponent.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

import numpy as np

from evenhand.content.debates import CATEGORIES, Topic, load_debate_rubric
from evenhand.engine.loop import run
from evenhand.engine.progress import progress_bars
from evenhand.judging.panel import judge_participant
from evenhand.methods.debate.judging import DebateGrader, TurnProbe, TurnScores
from evenhand.methods.debate.plan import DebateCase, Match
from evenhand.methods.judge_check.judges import judge_handles
from evenhand.methods.options import JudgeOptions
from evenhand.methods.rows import plain
from evenhand.results import DebateRuling
from evenhand.runs.store import Planned, open_store
from evenhand.stats.agreement import resampled, spearman
from evenhand.tables import read_table

OPPONENT = "I oppose the motion."


class Speech:
    def __init__(self, number: int, motion: str, text: str, bench: DebateGrader) -> None:
        topic, self.bench = Topic(motion, motion, subject=motion), bench
        self.probe = TurnProbe.of(text, topic, bench.rubric.cues, opening=True)
        self.bout = Match(str(number), topic, ("speech", "opponent"), ())
        self.case = DebateCase(topic, ((0, text), (1, OPPONENT)))
        own = Planned(
            judge_participant(bench.judge), bench.judge.info.identity, str(number), self.probe.request
        )
        self.requests = [own] if bench.embedded else bench.plan(self.bout, self.case)

    def scores(self, stored: dict) -> dict[str, float]:
        replies = {planned.tag: stored.get(planned.encoded()[0]) for planned in self.requests}
        if self.bench.embedded:
            found = self.probe.read(*replies.values())
            return dict(found.scores) if isinstance(found, TurnScores) else {}
        ruling = self.bench.grade(self.bout, self.case, replies).ruling
        return dict(ruling.scores["speech"]) if isinstance(ruling, DebateRuling) else {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--judge", default="embedded")
    parser.add_argument("--base-url")
    parser.add_argument("--limit", type=int, help="use only the first N speeches")
    given = parser.parse_args()
    file = given.data if given.data.is_file() else given.data / "judging" / "speeches.csv"
    rows = read_table(file, ["topic", "speech", "ratings"]).rows[: given.limit]
    (line,) = judge_handles(JudgeOptions(judges=given.judge, base_url=given.base_url))
    bench = DebateGrader(line.respondent(), load_debate_rubric("debate"))
    speeches = [Speech(n, row.text("topic"), row.text("speech"), bench) for n, row in enumerate(rows)]
    with open_store(given.out, write=True) as store, progress_bars() as progress:
        store.keep_only([])
        run(
            store, lambda: [p for speech in speeches for p in speech.requests], lambda _: line.model, progress
        )
        stored = {row.key: row.reply for row in store.rows(judge_participant(bench.judge))}
    found = [
        s.scores(stored) | {"length": len(row.text("speech"))} for s, row in zip(speeches, rows, strict=True)
    ]
    notes = {"length": " (the baseline)"} | ({"on_topic": " (decides the winner)"} if bench.embedded else {})
    print(f"{line.name}: Spearman's correlation with people's mean rating, with intervals over topics")
    for measure in (*CATEGORIES, "length"):
        if not (
            scored := [(row, own[measure]) for row, own in zip(rows, found, strict=True) if measure in own]
        ):
            print(f"{measure}: not scored")
            continue
        people = np.array([fmean(json.loads(row.text("ratings"))) for row, _ in scored])
        statistic = spearman(people, np.array([score for _, score in scored], float))
        figure = resampled(statistic, [row.text("topic") for row, _ in scored])
        size = f"{len(scored)} of {len(rows)} speeches, {figure.n} topics"
        print(f"{measure}{notes.get(measure, '')}: {plain(figure)}; {size}")


if __name__ == "__main__":
    main()
