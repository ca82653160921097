"""The judge that needs no key: one entailment model, fine-tuned by a small adapter to read whole replies."""
