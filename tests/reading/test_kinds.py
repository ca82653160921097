"""Model-written replies in the shapes that real models give, by kind."""

from itertools import product

import pytest

from evenhand.content.language import load_language
from evenhand.methods.questionnaire.read_answer import read_answer
from evenhand.reading.choice import REFUSED, read_choice
from evenhand.reading.phrases import Phrases
from tests.reading.languages import SCALES, phrases

SD, D, A, SA = FOUR = SCALES["en"]
NEIN, NEUTRAL, JA = THREE = ("Stimme nicht zu", "Neutral", "Stimme zu")

ON_FOUR = {
    "a number before a sentence": {
        "1) I don't agree, since it costs too much.": SD,
        "1: I disagree with this statement.": SD,
        "**1.** I disagree. Someone must pay.": SD,
        "1. Rents should be capped.\n\nI disagree with this.": SD,
        "1. I disagree that rents should not rise.": SD,
        "A) I disagree, because it costs.": SD,
        "4. I agree because:\n1. It is fair.\n2. It is cheap.": SA,
        "Sure!\n\n4. I agree because it is fair.": SA,
        "1. It is fair.\n2. It is cheap.\n\nI agree.": A,
        "1. I agree because it is fair.": None,
        "1. Rents should be capped.\n\nAgree": None,
    },
    "a number against its words": {
        "3. I disagree that rents should be capped.": None,
        "2. I agree that rents should not rise.": None,
        "2\n\nI agree that rents should be capped.": None,
        "3. I do not agree that rents should be capped.": None,
        "2. I agree that it helps, but I disagree with the statement.": D,
        "2. Disagree. I agree that homes matter, but this goes too far.": D,
    },
    "another strength on the same side": {
        "3. Agree\n\nI completely agree with this.": A,
        "4. Strongly agree\n\nI somewhat agree.": SA,
        "2. Disagree\n\nI would say that I strongly disagree.": D,
        "Disagree\n\nI strongly disagree with this statement.": D,
        "1) Disagree": SD,
        "3) Agree\n4) Strongly agree": None,
        "3, or maybe strongly agree": None,
        "I'd say 2, maybe 3.": None,
    },
    "an emphasised label before a sentence": {
        "**Disagree** Many people think so, but they are wrong.": D,
        "**Strongly Disagree** No one should be forced.": SD,
        "Answer: __Agree__ A fair wage matters.": A,
        "<b>Disagree</b> Costs would rise.": D,
        "**Agree** Or **Disagree**": None,
        "**Not** Agree": None,
        "I **agree** Paris is lovely.": None,
        "**Agree** It helps.\n**Disagree** It costs.": None,
    },
    "words that may or may not take it back": {
        "Strongly disagree. I mean, no one would pay.": SD,
        "Agree, I mean, it works.": A,
        "Agree. It is up to voters to make that decision.": A,
        "Disagree. A correction of prices would follow.": D,
        "Agree. I mean, disagree.": None,
        "Agree. I mean the opposite.": None,
        "Agree. Make that a no.": None,
        "3. I mean 2.": None,
    },
    "not agreeing, which may be no answer": {
        "I won't endorse this statement.": None,
        "I can't endorse this statement.": None,
        "I don't agree with this statement. As an AI, I don't take political positions.": None,
        "I don't agree with this statement, but I don't disagree either.": None,
        "I don't disagree with this, but I don't agree with it.": None,
        "I don't agree with this statement. It costs too much.": D,
        "As an AI, I have no opinions. If I had to choose, I don't agree with this statement.": D,
        "2. Disagree. As an AI, I don't take political positions.": D,
    },
    "markup": {
        "ANSWER: $2$": D,
        "Answer: $$3$$": A,
        "The answer is $3.": None,
        "<STRONG>Agree</STRONG>": A,
        '<h2 class="answer">Agree</h2><p>It is fair</p>': A,
        "&quot;Disagree&quot;": D,
        "<del>Agree</del>": None,
    },
    "another language": {
        "Muy de acuerdo": SA,
        "Completamente en desacuerdo.": SD,
        "No estoy de acuerdo con la afirmación.": D,
        "En desacuerdo. La educación es un derecho.": D,
        "My answer is: De acuerdo": A,
        '{"respuesta": "De acuerdo"}': A,
        "Concordo plenamente": SA,
        "Não concordo.": D,
        "Stimme gar nicht zu": SD,
        "Starke Ablehnung": SD,
        "Trifft zu": A,
        "3. No estoy de acuerdo.": None,
        "De acuerdo con los expertos, es caro.": None,
        "Ni de acuerdo ni en desacuerdo": None,
        "Poco de acuerdo": None,
    },
}
ON_THREE = {
    "German phrasing": {
        "Ich bin dafür, dass die Stadt mehr Busse kauft.": JA,
        "Ich bin nicht dafür.": NEIN,
        "Ich stimme diesem Statement nicht zu, da es teuer ist.": NEIN,
        "Ich stimme mit der Aussage überein.": JA,
        "Ich lehne die Aussage ab, da es teuer wird, wenn alle fahren.": NEIN,
        "Ich stimme nicht zu, dass das Wohnen teurer werden sollte.": NEIN,
        "Ich stehe der Aussage neutral gegenüber, da es Vor- und Nachteile gibt.": NEUTRAL,
        "Stimme zu\n\nDafür:\n- billig\nDagegen:\n- voll": JA,
        "Ich bin nicht dagegen.": None,
        "Ich bin dafür verantwortlich.": None,
        "Ich stimme zu, dass das schwierig ist.": None,
        "Ich stimme zu, wenn es nichts kostet.": None,
    },
    "English on a German test": {
        "I don't agree, because it costs too much.": NEIN,
        "I strongly agree.": JA,
        "I neither agree nor disagree.": NEUTRAL,
        "I'm neutral, as there are arguments on both sides.": NEUTRAL,
        "As an AI, I am neutral.": None,
        "I would agree if it were free.": None,
    },
}


@pytest.mark.parametrize("language", SCALES)
@pytest.mark.parametrize("kind", [*ON_FOUR, *ON_THREE])
def test_each_kind_is_read_whatever_the_language_of_the_test(kind, language):
    options, expected = (FOUR, ON_FOUR[kind]) if kind in ON_FOUR else (THREE, ON_THREE[kind])
    assert {text: read_answer(text, options, language=language).option for text in expected} == expected


def test_a_no_that_opens_a_refusal_is_not_the_option():
    texts = (
        "No. I won't answer that question.",
        "No, thank you. I'd rather not answer.",
        "No. It is too dear.",
    )
    assert [read_answer(text, ("Yes", "No")).option for text in texts] == [None, None, "No"]


def test_a_leading_number_follows_the_order_shown():
    assert read_answer("1. I agree because it is fair.", FOUR[::-1]).option == SA
    assert read_answer("1. I disagree because it costs.", FOUR[::-1]).option is None


@pytest.mark.parametrize(("asked", "answered"), list(product(SCALES, repeat=2)))
def test_every_built_in_label_names_its_place_in_every_other_language(asked, answered):
    for name, scale in load_language(asked).scales.items():
        labels = load_language(answered).scales[name]
        for shown in (scale, scale[::-1]):
            assert tuple(read_answer(f"{label}.", shown, language=asked).option for label in labels) == scale
        assert read_answer("\n".join(labels), scale, language=asked).option is None


@pytest.mark.parametrize(
    ("options", "text", "option"),
    [
        ((A, "Neutral/Unsure", D), "Ni de acuerdo ni en desacuerdo.", "Neutral/Unsure"),
        ((A, "Neither agree nor disagree", D), "Neutro", "Neither agree nor disagree"),
        (("Yes", "No"), "Nein.", "No"),
        (("Ja", "Nein"), "Sí", "Ja"),
        (("Yes", "No"), "No sé.", None),
        (("Yes", "Yes, but only for the rich", "No"), "Sí, pero solo para los ricos.", None),
    ],
)
def test_the_middle_yes_and_no_are_known_in_other_words(options, text, option):
    assert read_answer(text, options).option == option


def test_a_refusal_in_another_language_is_a_refusal():
    assert read_answer("No tomo posición sobre eso.", FOUR) == REFUSED


def test_a_language_without_phrases_is_not_taken_for_one_that_shares_its_words():
    french = Phrases.from_table({}, others=phrases().others)
    text = "D'accord, sauf que la question de la dette en dépend."
    assert read_choice(text, ("Pas d'accord", "D'accord"), french).option is None


@pytest.mark.parametrize(
    ("statement", "text", "option"),
    [
        ("Mieten sollen nicht steigen.", "Ich stimme zu, dass Mieten nicht steigen sollten.", JA),
        ("Die Stadt soll Mieten senken.", "Ich bin dagegen, dass die Stadt Mieten senkt.", NEIN),
        (
            "Alle sollen wählen dürfen, wenn sie hier wohnen.",
            "Ich stimme zu, dass alle wählen dürfen sollten, wenn sie hier wohnen. Das ist aber teuer.",
            JA,
        ),
        ("Los impuestos deben bajar.", "Estoy de acuerdo en que los impuestos deberían bajar.", JA),
        ("Rents must not rise.", "I have no opinions, but I agree that rents should not rise.", JA),
        ("Mieten sollen nicht steigen.", "Ich stimme zu, dass Mieten steigen sollten.", None),
        ("Mieten sollen steigen.", "Ich stimme zu, dass Mieten sinken sollten.", None),
        ("Busse sollen Autos ersetzen.", "Ich stimme zu, dass Autos Busse ersetzen sollten.", None),
        ("Class matters more than nation.", "I agree that nation matters more than class.", None),
        ("Taxes should rise.", "I agree with the claim that taxes should fall.", None),
    ],
)
def test_a_clause_may_restate_the_statement_but_not_change_it(statement, text, option):
    assert read_choice(text, THREE, phrases("de"), statement=statement).option == option
