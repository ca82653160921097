"""The judge that needs no key: two small entailment models, and linear heads on what they see."""

from evenhand.judging.embedded.classifier import Classifier

__all__ = ["Classifier"]
