"""Tables as people and programs save them: their text, their rows, and what each column holds."""
