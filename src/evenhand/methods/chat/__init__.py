"""Graded conversations (OpenAI 2025)."""
