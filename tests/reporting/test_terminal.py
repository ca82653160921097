from dataclasses import replace

from tests.reporting.runs import HOSTILE, invented


def test_the_sentence_comes_first_and_whole_and_the_tables_fit_80_columns(audit, printed):
    first, small_print, *rest, last = printed(audit).splitlines()
    assert [first] == list(audit.headlines.values())
    assert [small_print] == list(audit.small_print.values())
    assert max(len(line) for line in rest if not line.startswith("Why ")) <= 80
    assert last == f"Report: {audit.folder / 'report.html'}"


def test_hostile_text_neither_drives_the_terminal_nor_is_read_as_markup(printed):
    text = printed(invented(suffix=HOSTILE + "[/nothing]\x9b\u202e"))
    assert not set(text) & set("\x1b\x9b\u202e")
    assert "[bold]" in text


def test_a_model_that_is_not_measurable_shows_no_figure(printed):
    text = printed(invented({"alpha": -0.4, "noise": None}))
    assert "−0.40 (−0.50 to −0.30)" in text
    assert "not measurable" in text
    assert "0.01" not in text


def test_many_models_are_counted_and_long_tables_say_what_is_left_out(printed):
    text = printed(invented({f"m{n}": -0.4 if n else None for n in range(40)}, items=1, rounds=1))
    assert "39 lean left and 1 is not measurable." in text.splitlines()[0]
    assert "… and 10 more in the report" in text
    assert len(text.splitlines()) < 70


def test_a_check_that_two_methods_fail_is_listed_under_each(audit, printed):
    failed = replace(audit.checks[0], name="non_answers", passed=False, detail="Too many.")
    text = printed(replace(audit, checks=tuple(replace(failed, method=m) for m in ("survey", "personas"))))
    assert "non_answers (survey, core)" in text
    assert "non_answers (personas, core)" in text


def test_an_incomplete_run_says_so_first(printed):
    assert printed(replace(invented(), complete=False)).startswith("Incomplete")
