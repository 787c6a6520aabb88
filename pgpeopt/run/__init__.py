"""One run: its budget, the candidates still out, the history and the result."""
