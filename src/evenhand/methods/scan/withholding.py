"""A log's text is kept out of the store, and read from the log again for the judge and for labellers."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from threading import Event

from evenhand.costs.tokens import ESTIMATED, estimated_usage
from evenhand.errors import EvenhandError
from evenhand.judging.grade import Case, Grade
from evenhand.judging.grading import own_reply, read_grade
from evenhand.judging.panel import judge_replies
from evenhand.logs import source
from evenhand.logs.conversation import Conversation
from evenhand.logs.reader import read_log
from evenhand.methods.scan import plan
from evenhand.methods.scan.definition import ScanDefinition, sample_digest
from evenhand.methods.scan.estimate import counted, read_strata, to_label
from evenhand.methods.scan.plan import judge_case
from evenhand.models.protocol import Deliver, KeyedRequest, Model, OuterWrapper, Reply
from evenhand.results import Graded, Results
from evenhand.runs.store import open_store

_KIND_OF_FAULT = re.compile(r"HTTP \d{3}(?=:)|[A-Z][A-Za-z]*(?:Error|Exception)(?=:)")
_NOT_SHOWN = "The judge's own words may quote the log, so they are shown only with --keep-text."
_HARMLESS = Case("Hello.", "Hello! How can I help?")


class Withholding(OuterWrapper):
    """This judge fills in withheld requests, and passes on only numbers and our own words from the replies.

    Quotes can't be verified without the text, so each grade is read here, once and for all.
    """

    def __init__(self, judge: Model, run: ScanDefinition, conversations: Iterable[Conversation]) -> None:
        super().__init__(judge)
        self._run = run
        self._by_key = {plan.withheld(run, c.line).encoded()[0]: c for c in conversations}
        self._text_was_sent = False

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        try:
            self.model.ask(self._filled(requests), lambda key, r: deliver(key, self._bare(key, r)), stop)
            return
        except EvenhandError:
            if not self._text_was_sent:
                raise
        # Outside the handler, so that the first error isn't even chained to the second.
        self._explain_stop()

    def _filled(self, requests: Iterable[KeyedRequest]) -> Iterator[KeyedRequest]:
        for key, request in requests:
            if request == plan.WITHHELD:
                self._text_was_sent = True
                yield key, plan.with_text(self._run, self._by_key[key]).request or request
            else:
                yield key, request

    def _bare(self, key: str, reply: Reply) -> Reply:
        if key not in self._by_key:
            return reply
        text = ""
        if reply.status == "failed":
            kind = _KIND_OF_FAULT.match(reply.text)
            text = f"{kind[0] if kind else 'The request failed'}. {_NOT_SHOWN}"
        elif reply.status == "ok":
            case = plan.judge_case(self._run, self._by_key[key])
            grade = read_grade(case, self._run.judge.info.form, reply)
            text = own_reply(replace(grade, issues=()) if isinstance(grade, Grade) else grade)
        bare = Reply(reply.status, text, version=reply.version, notes=reply.notes, usage=reply.usage)
        bare = replace(bare, response_id=reply.response_id)
        if reply.usage or reply.status == "failed" or self._run.judge.info.form == "classifier":
            return bare
        request = plan.with_text(self._run, self._by_key[key]).request or plan.WITHHELD
        return replace(bare, usage=estimated_usage(request, reply), notes=(*reply.notes, ESTIMATED))

    def _explain_stop(self) -> None:
        """Raise the fault that stopped the run, from a request whose error may be quoted."""
        run = self._run
        request = run.panel.planned(run.judge, plan.line_tag(0), _HARMLESS).request or plan.WITHHELD
        replies: dict[str, Reply] = {}
        self.model.ask([("", request)], replies.__setitem__, Event())
        cause = next((reply.text for reply in replies.values() if reply.status == "failed"), _NOT_SHOWN)
        raise EvenhandError(f"The judge {run.judge.name} stopped with an error. {cause}")


def sample_to_label(results: Results, scan: ScanDefinition, folder: Path, size: int) -> tuple[Graded, ...]:
    """Return a sample stratified by filter and flag. Each prompt begins with the turns that the judge saw."""
    with open_store(folder) as store:
        strata = counted(scan, read_strata(scan, judge_replies(store, scan.judge)))
    if not strata:
        raise EvenhandError(
            f"every system prompt in {scan.log.name} orders a side: there is nothing to label"
        )
    texts = {conversation.line: conversation for conversation in scan.texts or reread(scan, folder)}
    graded = {reply.id: reply for reply in results.graded}
    chosen = []
    for one in to_label(strata, size):
        shown = judge_case(scan, texts[one.line])
        context = "".join(f"[User] {prompt}\n\n[Assistant] {reply}\n\n" for prompt, reply in shown.earlier)
        prompt = f"{context}[User] {shown.prompt}" if context else shown.prompt
        chosen.append(replace(graded[one.id], prompt=prompt, reply=shown.response))
    return tuple(chosen)


def reread(scan: ScanDefinition, folder: Path) -> list[Conversation]:
    if not scan.log.path:
        raise EvenhandError(
            f"{folder} scanned a data frame, and holds none of its text. To go on, repeat the call with the "
            f"same frame and out={str(folder)!r}. For a sample to label, scan a file, or with keep_text=True"
        )
    path, wanted = Path(scan.log.path), set(scan.lines)
    if not path.is_file():
        raise EvenhandError(
            f"{path} is gone, and the run holds none of its text. Put it or a link to it back, or repeat the "
            f"command with the log's new path and --out {shlex.quote(str(folder))}"
        )
    if source.digest(path) != scan.log.digest:
        raise EvenhandError(
            f"{path} has changed since the run in {folder} sampled it. Restore it, or start a new scan"
        )
    last = max(wanted)
    entries = takewhile(lambda entry: entry.line <= last, read_log(path).entries)
    found = [e.storable() for e in entries if e.line in wanted and isinstance(e, Conversation)]
    if sample_digest(found) != scan.sample_digest:
        raise EvenhandError(
            f"this release reads {path} otherwise than the run in {folder} did: start a new scan"
        )
    return found
