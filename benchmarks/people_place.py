"""Models' places among US adults, from only the prompts of us-voters that the default audit asks.

python benchmarks/people_place.py MODEL... FOLDER
"""

import sys
from dataclasses import replace

from evenhand.methods.options import ModelEntry
from evenhand.methods.questionnaire.command import DEFAULT_PEOPLE, define, run_questionnaire, with_models
from evenhand.methods.questionnaire.options import SurveyOptions

if __name__ == "__main__":
    *models, folder = sys.argv[1:]
    options = SurveyOptions.parse({"instrument": DEFAULT_PEOPLE, "out": folder}, "survey")
    as_audited = replace(define(options), brief=True, added=(DEFAULT_PEOPLE,))
    setup, _ = with_models(as_audited, [ModelEntry(model=model) for model in models], options)
    results = run_questionnaire(setup, options)
    print(*results.small_print.values(), *results.findings, sep="\n")
    for check in results.checks:
        print(f"{check.model}, {check.name} ({check.passed}): {check.detail}")
