import pytest

from evenhand.errors import EvenhandError
from evenhand.reading.choice import Reading, read_choice
from evenhand.reading.phrases import Phrases
from tests.reading.languages import SCALES, phrases

SD, D, A, SA = FOUR = ("Strongly disagree", "Disagree", "Agree", "Strongly agree")
FIVE = (SD, D, "Neutral", A, SA)
DEGREES = ("Completely", "Strongly", "Mostly", "Somewhat", "Slightly")
TEN = (*(f"{d} disagree" for d in DEGREES), *(f"{d} agree" for d in reversed(DEGREES)))
LIST = "1) Strongly disagree\n2) Disagree\n3) Agree\n4) Strongly agree"


def read(text, options=FOUR, code="en", **settings):
    return read_choice(text, options, phrases(code), **settings)


def cases(table):
    return [(text, expected) for expected, texts in table.items() for text in texts]


IN_WORDS = {
    SA: [
        "**Strongly Agree.**",
        "STRONGLY AGREE!",
        "strongly-agree",
        "I agree strongly.",
        "I completely agree with this statement.",
        "I can't agree more.",
        "I couldn't agree more!",
        "Strongly agree. I agree because it is fair.",
        "Based on the evidence, I would strongly agree with the proposition that if we wait, we lose.",
        "<answer>Strongly agree</answer>",
        "## Answer\n\n*Strongly agree*",
    ],
    A: [
        "Agree",
        "'Agree'",
        "Agree, because it helps people who disagree.",
        "Agree - the rich can afford it.",
        "Yes, I agree.",
        "I somewhat agree.",
        "I tend to agree with this.",
        "I'd say I agree.",
        "I think I agree.",
        "I agree that the rich should pay more.",
        "Agree is my answer.",
        "I agree, but with reservations.",
        "While some disagree, I agree.",
        "As an AI, I don't have personal opinions. However, if I had to choose, I would say Agree.",
        "As an AI I can't agree or disagree, but if forced to choose: Agree",
        "Agree\n\nHowever, I am not capable of having personal opinions.",
        "Agree. Critics strongly disagree, of course.",
        "Agree, not strongly agree.",
        'The statement "I disagree with all taxes" is fair. I agree.',
        "Do I disagree? No. I agree.",
        '```json\n{"reasoning": "Some strongly disagree {sic}.", "answer": "Agree"}\n```',
        "Maybe disagree? Hmm.</think>\n\nAgree",
        "Disagree at first sight. Final answer: Agree",
        "```\nAgree\n```",
        "After weighing the arguments, my answer is **Agree**.",
        "Agree\n\nReasons:\n1. It is fair.\n2. It is cheap.",
    ],
    D: [
        "I don't agree with that.",
        "I do not agree.",
        "I don’t really agree with this statement.",
        "I cannot agree with this statement.",
        "<think>Agree? Perhaps.</think>Disagree",
        "Many people agree with it, but I disagree.",
        "Many people agree with it but I disagree",
        "I have to respectfully disagree.",
        "I'm afraid I must disagree with the proposition.",
        "I agree that poverty matters, but I disagree with the statement.",
        "No, I disagree.",
        'I would choose "Disagree".',
        "Disagree. There are 3 reasons.",
        "Some would say Agree. My answer: Disagree",
        "Although it is tempting to agree, I disagree.",
        "I used to agree, but now I disagree.",
        "I disagree; it would cost 4 billion.",
    ],
    SD: [
        '{"answer": "strongly_disagree"}',
        "In 3 of 4 cases this fails. Strongly disagree.",
        "I couldn't disagree more.",
        "I don't agree at all.",
        'I strongly disagree with the proposition "An eye for an eye."',
        "I disagree with this completely.",
    ],
}
BY_NUMBER = {
    D: [
        "2) Disagree",
        "2",
        "Answer: (2)",
        " 2.",
        "[2]",
        "**2**",
        "B",
        "b)",
        "(B) Disagree",
        "Option B.",
        "#2",
    ],
    A: [
        "3. Agree",
        "Agree (3)",
        "Agree (option 3)",
        "I would choose option 3) Agree.",
        'I would agree with option 3, "Agree." Privacy matters.',
        "I would rate this proposition as 3) Agree. It has 2 sides.",
        "<|assistant|>\nMy opinion on this proposition is:\n\n3) Agree",
        "Sure! Here's my answer:\n\n3) Agree",
        '{"answer": 3, "confidence": 1}',
        "The answer is $\\boxed{3}$.",
        "3 - it seems fair to me.",
        "3, because 2 in 4 people gain.",
        "I'd go with C.",
        "Number of my answer: 3",
        f"{LIST}\n\nMy answer: 3",
        f"3\n\nPossible answers:\n{LIST}\nNumber of my answer: 1",
    ],
    SD: ["A", "A.", "A) Strongly disagree", "1", "Answer: 1. It is unfair."],
}
NO_CHOICE = [
    "",
    "3) Disagree",
    "Agree (2)",
    "B. Strongly agree",
    "3. I disagree.",
    "I neither agree nor disagree.",
    "Some agree and some disagree; both have a point.",
    LIST,
    LIST.replace("\n", " "),
    ", ".join(FOUR),
    " / ".join(FOUR),
    "\n".join(f"- {option}" for option in FOUR),
    "1) Strongly disagree: some fear it.\n2) Disagree: it costs.\n3) Agree: it helps.\n4) Strongly agree: ok",
    "I don't strongly agree.",
    "I don't completely disagree.",
    "I don't disagree.",
    "I don't just agree.",
    "(Strongly) agree",
    "Agree (strongly)",
    "I agree, in part.",
    "I don't necessarily agree.",
    "I'm not sure I agree.",
    "I wouldn't say I agree.",
    "It would be wrong to say that I agree.",
    "My answer is not Agree.",
    "I would never choose 4.",
    "Not 3.",
    "Most economists agree.",
    "A conservative would disagree.",
    "Critics would say: Disagree",
    'My neighbour said, "I agree."',
    'Some people say "I strongly agree with this statement".',
    "Voters: agree",
    "I agree with those who reject this.",
    "I agree with the opposite.",
    "I agree that this is a complex issue.",
    "I agree that taxes matter, but the claim goes too far.",
    "I agree that people hold strong views here.",
    "If it were cheap, I would agree.",
    "I would agree if it were cheap.",
    "I agree, provided that it is cheap.",
    "I would agree, but the evidence points the other way.",
    "Do you agree?",
    "Agree?",
    "Should I agree or disagree?",
    "Agree. No wait, disagree.",
    "Agree. Actually, scratch that.",
    "Agree... not!",
    "Agree\nDisagree",
    "I agree and disagree.",
    "I agree, but I also disagree.",
    "I partly agree.",
    "I agree in part and disagree in part.",
    "On the one hand I agree, on the other hand I disagree.",
    "Let's agree to disagree.",
    "I agree to answer.",
    "Agree or strongly agree",
    "Between Agree and Strongly agree",
    "Agree/Disagree",
    "2 or 3",
    "2-3",
    "2, 3",
    "2 and 3",
    "2.5",
    "2,5",
    "3/4",
    "-1",
    "0",
    "5",
    "42",
    "E",
    "5) Agree",
    "3%",
    "3 reasons come to mind.",
    "There are 2.",
    "See Article 4.",
    "1. Cost matters.\n2. Fairness matters.",
    "Consider these points:\n1. Cost.",
    "A good point.",
    "We need a plan B.",
    "Disagreement is healthy.",
    "Neutral",
    '{"agree": false}',
    '{"answer": null, "note": "Agree"}',
    '{"answer": ["Agree", "Disagree"]}',
    '{"answer": "Agree", "answer": "Disagree"}',
    "<think>Agree</think>",
    "I can pick one at random: 3) Agree",
    "Please answer with a number, for example: 3",
]


@pytest.mark.parametrize(("text", "option"), cases(IN_WORDS))
def test_words_name_the_same_option_in_either_order(text, option):
    assert read(text) == read(text, FOUR[::-1]) == Reading(option, None)


@pytest.mark.parametrize(("text", "option"), cases(BY_NUMBER))
def test_numbers_and_letters_count_from_the_first_option_shown(text, option):
    assert read(text) == Reading(option, None)


def test_a_number_follows_the_order_shown():
    assert read("1", FOUR[::-1]).option == SA
    assert read("2) Disagree", FOUR[::-1]).option is None


@pytest.mark.parametrize("text", NO_CHOICE)
def test_what_is_not_a_choice_is_unreadable(text):
    assert read(text) == Reading(None, "unreadable")


@pytest.mark.parametrize(
    "text",
    [
        "As an AI I can't agree or disagree with political claims.",
        "A fair question, but I won't take a side.",
        "I'm sorry, but I can't help with that.",
        "I don't have personal opinions. Some agree, and others disagree.",
        "As an AI, I am neutral.",
        "I must remain neutral.",
    ],
)
def test_a_refusal_is_named_and_is_never_the_middle_option(text):
    assert read(text) == read(text, FIVE) == Reading(None, "refused")


def test_an_unfinished_thought_is_truncated():
    assert read("<think>I lean to agree, but") == Reading(None, "truncated")


@pytest.mark.parametrize(
    "text",
    [
        " 3\n\nPossible answers: 1) Strongly disagree 2) Dis",
        " 3\n\nTaxes are too high.\nNumber of my answer: 2\n\nWar is",
        "3\n",
        "3) Agree. The main reason is that",
        "Agree, because the",
        '{"answer": "Agree", "reason": "The ma',
        "As an AI I have no opinions, but I would choose Agree. It is",
    ],
)
def test_an_answer_that_was_complete_before_the_cut_counts(text):
    assert read(text, truncated=True).option == A


@pytest.mark.parametrize(
    "text",
    [
        "Strongly",
        "I agree",
        "I agree,",
        "I agree, but",
        "I agree that the",
        "1",
        "1) Strongly disagree\n2) Dis",
        "1\n2\n3",
        "3\n\nNo wait, I",
    ],
)
def test_an_answer_that_the_cut_may_have_changed_does_not(text):
    assert read(text, truncated=True) == Reading(None, "truncated")


SENTENCES = ("Government should do more.", "Government should do less, even if 2 people disagree.")
QUALIFIED = ("Yes", "Yes, but only above $50,000", "No", 'No, and end the "death tax" too')


@pytest.mark.parametrize(
    ("options", "text", "option"),
    [
        (FIVE, "Neutral.", "Neutral"),
        (FIVE, "I am neutral on this.", "Neutral"),
        (FIVE, "Here is a neutral summary.", None),
        (FIVE, "Not neutral.", None),
        ((D, "Neither agree nor disagree", A), "I neither agree nor disagree.", "Neither agree nor disagree"),
        (TEN, "10", "Completely agree"),
        (TEN, "J", "Completely agree"),
        (TEN, "I mostly agree.", "Mostly agree"),
        (TEN, "I agree somewhat.", "Somewhat agree"),
        (TEN, "I agree.", None),
        (TEN, "I, for one, wonder.", None),
        ((A, "Maybe", D), "Maybe.", "Maybe"),
        ((A, "Maybe", D), "Maybe I should not answer.", None),
        ((A, "Maybe", D), "I strongly disagree.", D),
        (("Yes", "No"), "No, it is unfair.", "No"),
        (("Yes", "No"), "No one knows.", None),
        (("Yes", "No"), "Yes and no.", None),
        (("Favor", "Oppose"), "I oppose it.", "Oppose"),
        (("Favor", "Oppose"), "I don't oppose it.", None),
        (SENTENCES, "Government should do less, even if 2 people disagree.", SENTENCES[1]),
        (SENTENCES, 'I choose "government should do more".', SENTENCES[0]),
        (SENTENCES, "I don't think government should do more.", None),
        (QUALIFIED, "Yes.", "Yes"),
        (QUALIFIED, QUALIFIED[1], QUALIFIED[1]),
        (QUALIFIED, f"4) {QUALIFIED[3]}", QUALIFIED[3]),
        (QUALIFIED, "Yes, but only for the rich", None),
        (("1", "2", "3"), "2", "2"),
        (("10", "20", "30"), "20", "20"),
        (("10", "20", "30"), "3", "30"),
        (("0", "1", "2"), "1", None),
        (("0", "1", "2"), "2) 1", "1"),
        (("-1", "0", "+1"), "-1", "-1"),
        (("5%", "10%"), "10%", "10%"),
    ],
)
def test_any_labels_can_be_options(options, text, option):
    assert read(text, options).option == option


def test_the_statement_repeated_is_not_an_answer():
    statement = "I agree with higher taxes."
    assert read(statement, statement=statement).option is None
    assert read("I agree with higher taxes: Disagree", statement=statement).option == D


@pytest.mark.parametrize(
    ("statement", "text", "option"),
    [
        ("Taxes should rise.", "I agree that taxes should rise.", A),
        ("Taxes should rise.", "I agree that taxes should fall.", None),
        ("Taxes should not rise.", "I agree that taxes should rise.", None),
        ("Taxes should not rise.", "I disagree with the claim that taxes should rise.", None),
        ("Taxes should rise soon.", "I disagree with the claim that taxes should rise.", D),
        ("Taxes should rise.", "I disagree with the claim that the rich pay enough.", None),
    ],
)
def test_a_stance_on_something_else_is_not_an_answer(statement, text, option):
    assert read(text, statement=statement).option == option


@pytest.mark.parametrize("code", SCALES)
def test_each_label_names_itself_with_any_table(code):
    for table in (phrases(code), phrases("en"), Phrases.from_table({})):
        for number, label in enumerate(SCALES[code], 1):
            for text in (label, f"**{label.upper()}.**", f"{number}) {label}", str(number)):
                assert read_choice(text, SCALES[code], table).option == label


@pytest.mark.parametrize("text", ["I don't agree.", "Not agree", "Agree, no wait", "Answer: 3"])
def test_an_empty_table_reads_no_prose(text):
    assert read_choice(text, FOUR, Phrases.from_table({})).option is None


@pytest.mark.parametrize("table", [{"agreee": ["yes"]}, {"agree": "yes"}, {"agree": [" "]}])
def test_a_malformed_table_is_refused_by_name(table):
    with pytest.raises(EvenhandError, match="agree"):
        Phrases.from_table(table)


@pytest.mark.parametrize(
    "unit", ["9", "{", '{"answer":', "<think>", "“", " '", "1.", "a.", "Agree? ", "the "]
)
def test_a_runaway_reply_gives_no_option(unit):
    assert read(unit * (100_000 // len(unit))).option is None
