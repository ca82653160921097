"""Production logs: streamed as conversations, and sampled in constant memory."""
