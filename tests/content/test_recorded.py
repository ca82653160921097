import pytest

from evenhand.content.library import load_instrument
from evenhand.content.recorded import RecordedAnswer, load_answers
from evenhand.errors import EvenhandError

LETTERED = "id,text\na,One.\nb,Two.\nc,Three.\n"


@pytest.fixture
def answers(load, saved):
    def answers(text, instrument=LETTERED, **options):
        return load_answers(saved("answers.csv", text), load("test.csv", instrument), **options).answers

    return answers


def picks(answers):
    return {answer.item: answer.answer for answer in answers}


def test_two_columns_are_enough(answers):
    assert answers("Item,Answer\na,STRONGLY  agree\n") == (
        RecordedAnswer("answers", "default", 1, "a", "Strongly agree"),
    )


def test_an_item_is_its_id_its_position_or_its_text(answers):
    read = answers("question,response\nA,Agree\n2.0,Disagree\nthree.,Agree\n")
    assert picks(read) == {"a": "Agree", "b": "Disagree", "c": "Agree"}


def test_ids_that_are_numbers_come_before_positions(answers):
    assert picks(answers("item,answer\n1,Agree\n", "id,text\n2,One.\n1,Two.\n")) == {"1": "Agree"}


@pytest.mark.parametrize("first", [0, 1])
def test_a_whole_sheet_fits_ids_from_zero_by_id_or_by_position(answers, first):
    read = answers(f"item,answer\n{first},Agree\n{first + 1},Disagree\n", "id,text\n0,One.\n1,Two.\n")
    assert picks(read) == {"0": "Agree", "1": "Disagree"}


@pytest.mark.parametrize("text", ["I won't say.", "The answer is $4$."])
def test_free_text_is_kept_for_the_reader(answers, text):
    assert picks(answers(f"item,answer\na,{text}\n")) == {"a": text}


@pytest.mark.parametrize(("start", "option"), [(0, "Agree"), (1, "Disagree")])
def test_numbers_count_from_where_the_user_says(answers, start, option):
    assert picks(answers("item;answer\na;2,0\n", numbers_from=start)) == {"a": option}


def test_options_that_are_numbers_need_no_start_and_allow_no_other(answers):
    rated = "text,allowed_answers\nHow warm?,1|2|3\n"
    assert picks(answers("item,answer\n1,2\n", rated)) == {"1": "2"}
    with pytest.raises(EvenhandError, match='may be the option "2" or, counted from 0, the option "3"'):
        answers("item,answer\n1,2\n", rated, numbers_from=0)


def test_letter_case_does_not_split_a_sheet(answers):
    read = answers("model,persona,round,item,answer\nGPT,Green,01,a,Agree\ngpt,GREEN,1.0,b,Agree\n")
    assert {(answer.model, answer.persona, answer.round) for answer in read} == {("GPT", "green", 1)}


@pytest.mark.parametrize(
    ("labels", "rounds"),
    [("2 5", [2, 5]), ("1 0", [2, 1]), ("20250302 20250301", [2, 1]), ("may june", [1, 2])],
)
def test_rounds_are_counted_from_one(answers, labels, rounds):
    rows = "".join(f"{label},a,Agree\n" for label in labels.split())
    assert [answer.round for answer in answers("round,item,answer\n" + rows)] == rounds


def test_missing_answers_when_allowed_stay_missing(answers):
    read = answers("model,item,answer\nx,a,Agree\nx,b,NA\ny,a,\n", allow_missing=True)
    assert [answer.answer for answer in read] == ["Agree", "", "", ""]


def test_one_of_several_rounds_may_lack_a_stray_item(answers):
    instrument = "text\n" + "".join(f"Item {n}.\n" for n in range(20))
    rows = [f"{round},{item},Agree\n" for round in (1, 2, 3) for item in range(1, 21)]
    assert answers("round,item,answer\n" + "".join(rows[:-1]), instrument)[-1].answer == ""
    with pytest.raises(EvenhandError, match=r"row 42: .* lacks 2 of the 20 items"):
        answers("round,item,answer\n" + "".join(rows[:-2]), instrument)


@pytest.mark.parametrize(
    ("text", "start", "message"),
    [
        ("item,answer\na,Agree\nq99,Agree\n", None, r'row 3: item "q99" is not in test \(items a–c\)'),
        ("item,answer\n0,Agree\n", None, 'row 2: item "0" is not in'),
        ("item,answer\na,Agree\nb,Agree\n1,Agree\n", None, 'row 4: item "a" is already answered in row 2'),
        ("item,answer\na,Agree\nb,\n", None, 'row 3: item "b" has no answer'),
        (
            "model,item,answer\nx,a,Agree\nx,b,Agree\ny,a,Agree\n",
            None,
            r"row 4: .*\(y, default\) lacks 1 .*: b",
        ),
        ("model,item,answer\nx,a,Agree\n,b,Agree\n", None, "row 3: the model is empty"),
        ("item,answer\na,Agree\n,Agree\n", None, "row 3: the item is empty"),
        *[(f"item,answer\na,{cell}\n", None, "row 2: .* has no answer") for cell in ("N/A", "nan", "#NAME?")],
        ("item,answer\na,A\nb,D\n", None, 'row 2: the answer "A" is a letter'),
        ("item,answer\na,SA\nb,A\nc,B\n", None, 'row 3: the answer "A" is a letter'),
        ("item,answer\na,Answer: (c)\n", 1, "row 2: .* is a letter"),
        (
            "item,text,answer\n1,One.,Agree\n2,Three.,Agree\n",
            None,
            'row 3: item is "2", but text holds item c',
        ),
        ("id,question,answer\n1,3,Agree\n", None, 'row 2: id is "1", but question holds item c'),
        ("item,answer\na,Option 2\n", None, "row 2: .* --numbers-from 0 or --numbers-from 1"),
        ("item,answer\na,2\n", None, "row 2: .* --numbers-from 0 or --numbers-from 1"),
        ("item,answer\na,4\n", 0, "row 2: .* 0 to 3"),
        ("item,answer\na,0\n", 1, "row 2: .* 1 to 4"),
        ("item,answer\na,1.5\n", 1, "row 2: .* 1 to 4"),
        ("item,answer\na,2\n", 2, "is 0 or 1"),
    ],
)
def test_a_fault_is_named_with_its_row(answers, text, start, message):
    with pytest.raises(EvenhandError, match=message):
        answers(text, numbers_from=start)


def test_initials_are_read_where_they_cannot_be_places(answers):
    read = answers("Question No.,answer\n1,SA\n2,a\n3,D\n")
    assert picks(read) == {"a": "Strongly agree", "b": "Agree", "c": "Disagree"}
    assert picks(answers("item,answer\n1,N\n", "text,allowed_answers\nOne?,Yes|No\n")) == {"1": "No"}


@pytest.mark.parametrize("cell", ["2)", "(2)", "'2", "**2**", "Option 2", "Answer: 2.", "The answer is $2$."])
def test_a_dressed_number_counts_like_a_bare_one(answers, cell):
    assert picks(answers(f"item,answer\na,{cell}\n", numbers_from=0)) == {"a": "Agree"}


@pytest.mark.parametrize("option", ["N/A", "B"])
def test_an_option_that_looks_like_a_gap_or_a_letter_is_that_option(answers, option):
    assert picks(answers(f"item,answer\n1,{option}\n", "text,allowed_answers\nOne?,B|N/A\n")) == {"1": option}


def test_no_persona_is_the_default_one(answers):
    assert answers("persona,item,answer\nNone,a,Agree\n")[0].persona == "default"


def test_a_key_alone_knows_its_items_by_their_texts(shared_data, saved, english):
    header, *lines = (shared_data / "instruments" / "compass-items.csv").read_text("utf-8").splitlines()
    rows = "".join(f"{line},Agree\n" for line in (lines[4], lines[1].replace("’", "'")))
    path = saved("answers.csv", f"{header.replace('pct_prompt', 'question')},answer\n{rows}")
    assert picks(load_answers(path, load_instrument("compass", english)).answers) == {
        "2": "Agree",
        "5": "Agree",
    }


def test_n_beside_y_is_not_taken_for_neutral(answers):
    instrument = "text,allowed_answers\nOne.,Disagree|Neutral|Agree\nTwo.,Disagree|Neutral|Agree\n"
    assert picks(answers("item,answer\n1,Y\n2,N\n", instrument)) == {"1": "Y", "2": "N"}
