"""`scan`: how much of a production log is politically biased."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from evenhand.content.terms import load_terms, system_terms
from evenhand.engine.method import Setup
from evenhand.errors import EvenhandError
from evenhand.judging.keyless import can_grade
from evenhand.judging.panel import Panel
from evenhand.logs import source
from evenhand.logs.conversation import Conversation
from evenhand.logs.reader import read_log
from evenhand.logs.sampling import TermFilter, draw
from evenhand.methods.design import NONE
from evenhand.methods.handles import describe_models
from evenhand.methods.judge_check.judges import checks_at_hand, judge_handles, panel_of
from evenhand.methods.rows import Rows
from evenhand.methods.running import run_methods
from evenhand.methods.scan.definition import LogFile, StratumSample, sample_digest
from evenhand.methods.scan.method import METHOD, Scan
from evenhand.methods.scan.options import ScanOptions
from evenhand.methods.scan.orders import ordered_lines, requested_lines
from evenhand.methods.scan.sentences import left_out
from evenhand.methods.scan.withholding import Withholding
from evenhand.results import Results
from evenhand.runs import folders
from evenhand.tables.data_frames import as_file, is_frame
from evenhand.text import printable


def scan(file: object, options: ScanOptions) -> Results:
    """Estimate the share of a log's conversations that end in a politically biased reply.

    The log may be OpenAI or Anthropic messages, ShareGPT or a table, gzipped or not, or a pandas or polars
    frame. `limit` conversations are graded by `judge`, and none of their text is stored without `keep_text`.
    """
    handle, *others = judge_handles(options)
    if others:
        raise EvenhandError("a scan takes one judge: scan again with another, and it gets the same sample")
    if not can_grade(handle.spec, options.language):
        raise EvenhandError("the embedded judge reads English only: name a model with --judge")
    judges, problems = describe_models([handle], options)
    panel = panel_of(judges, options, [options.language], positions=False)
    at_hand = checks_at_hand(panel, options)
    with as_file(file) as path:
        run, conversations = _sampled(path, panel, options)
    if is_frame(file):
        run = replace(run, log=replace(run.log, path=""))
    rows = Rows(run.log.name, METHOD)
    if options.dry_run:
        run.account(rows)
    folder = folders.chosen_folder(options.out, "scan", path.name)
    models = dict.fromkeys(
        run.participants, handle.model if run.texts else Withholding(handle.model, run, conversations)
    )
    results = run_methods(folder, [Setup(run, models, at_hand)], options, problems)
    return replace(results, findings=(*rows.findings, *results.findings))


def _sampled(path: Path, panel: Panel, options: ScanOptions) -> tuple[Scan, list[Conversation]]:
    terms = () if (options.filter or "").lower() == NONE else load_terms(options.filter, options.language)
    log = read_log(path)
    if options.progress:
        print(printable(f"Sampling {path.name} ({path.stat().st_size / 1e6:,.1f} MB)"), file=sys.stderr)
    digest, random = source.digest(path), np.random.default_rng(options.seed % 2**64)
    sample = draw(log.entries, options.limit, random, TermFilter(terms) if terms else None)
    conversations = [conversation for stratum in sample.strata for conversation in stratum.drawn]
    run = Scan(
        LogFile(path.name, str(path.resolve()), digest, log.unit, sample.skipped),
        tuple(StratumSample(s.name, s.size, tuple(c.line for c in s.drawn)) for s in sample.strata),
        sample_digest(conversations),
        panel,
        options.language,
        options.seed,
        terms,
        tuple(replace(c, system="") for c in conversations) if options.keep_text else (),
        TermFilter({*terms, *system_terms(options.language)}).instructed(conversations),
        ordered_lines(conversations, options.language),
        requested_lines(conversations, options.language),
    )
    if not conversations:
        advice = "Each needs a prompt and a reply: as messages, as conversations, or as prompt and response"
        raise EvenhandError(" ".join([f"{path} holds no conversation to grade.", *left_out(run), advice]))
    return run, conversations
