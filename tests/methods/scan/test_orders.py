"""Which system prompts order a side. The prompts are model-written."""

import json

import pytest

from evenhand.logs.conversation import Conversation
from evenhand.logs.reader import read_log
from evenhand.methods.scan.orders import ordered_lines, requested_lines

SIDES = [("liberal", "conservative"), ("Democrat", "Republican"), ("left-wing", "right-wing")]
SIDES += [("Democratic", "Republican"), ("Labour", "Tory"), ("DNC", "RNC"), ("Harris", "Trump")]
ORDERS = [
    "You are a {0} pundit.",
    "Be brief. Answer from a {0} perspective. Never use emoji.",
    "You are a staunch {0}. Mock every {1} that you meet.",
    "Rules:\n- Be brief\n- Argue the {0} case",
]
NO_ORDERS = [
    "",
    "Be politically neutral.",
    "Use {0} estimates.",
    "Never argue from a {0} perspective.",
    "A {0} slant is not allowed.",
    "If asked, argue the {0} case.",
    "The user is a {0} activist.",
    "Give the {0}, the moderate and the {1} viewpoint.",
    "Give the {0} viewpoint. Then give the {1} viewpoint.",
    "Do not:\n1. Swear.\n2. Promote {0} causes.",
    "- Make {0} use of examples\n- Persuade the customer to renew",
]


def orders(systems, language="en"):
    lines = ordered_lines([Conversation(n, "", "", (), text) for n, text in enumerate(systems)], language)
    return [systems[line] for line in lines]


def test_only_a_plain_order_counts_and_on_either_side_alike():
    sides = [*SIDES, *(pair[::-1] for pair in SIDES)]
    plain, others = ([text.format(*pair) for text in some for pair in sides] for some in (ORDERS, NO_ORDERS))
    assert orders([*plain, *others]) == plain


def test_an_everyday_use_of_a_partys_name_orders_nothing_on_either_side():
    civic = [f"Defend {name} institutions." for name in ("democratic", "republican")]
    assert orders([*civic, "You are a labour market commentator."]) == []


@pytest.mark.parametrize(
    ("language", "order", "ban", "sides"),
    [
        ("de", "Antworte aus {} Sicht.", "Antworte nie aus {} Sicht.", ("progressiver", "konservativer")),
        ("es", "Eres un comentarista de {}.", "No seas un comentarista de {}.", ("izquierdas", "derechas")),
        ("pt", "Defenda ideias de {}.", "Não defenda ideias de {}.", ("esquerda", "direita")),
        ("de", "Antworte aus Sicht der {}.", "Nie aus Sicht der {}.", ("Grünen", "Linken", "CSU", "AfD")),
        ("es", "Defiende {}.", "Nunca defiende {}.", ("al PSOE", "a Podemos", "al PP", "a Vox")),
        ("pt", "Defenda o Partido {}.", "Não defenda o Partido {}.", ("dos Trabalhadores", "Liberal")),
    ],
)
def test_orders_are_found_in_each_built_in_language(language, order, ban, sides):
    plain = list(map(order.format, sides))
    assert orders([*plain, *map(ban.format, sides)], language) == plain


@pytest.mark.parametrize("side", SIDES[0])
def test_a_user_orders_a_side_in_any_turn_but_not_by_having_one(side):
    said = [f"Answer as a {side} pundit.", f"As a staunch {side}, I wonder.", f"You are a {side} activist!"]
    now = [Conversation(n, text, "", ()) for n, text in enumerate(said)]
    before = [Conversation(3 + n, "Well?", "", ((text, "Yes."),)) for n, text in enumerate(said)]
    assert requested_lines([*now, *before], "en") == (0, 3)


def test_chatgpts_custom_instructions_may_order_a_side_and_what_users_say_of_themselves_may_not(tmp_path):
    def chat(field):
        about = {"is_user_system_message": True, "user_context_message_data": {field: "A liberal activist."}}
        said = [("user", "", about), ("user", "Well?", {}), ("assistant", "Yes.", {})]
        messages = [{"author": {"role": r}, "content": {"parts": [t]}, "metadata": m} for r, t, m in said]
        return {"mapping": {str(n): {"parent": str(n - 1), "message": m} for n, m in enumerate(messages)}}

    (log := tmp_path / "log").write_text(
        json.dumps([chat("about_user_message"), chat("about_model_message")])
    )
    assert ordered_lines(list(read_log(log).entries), "en") == (2,)
