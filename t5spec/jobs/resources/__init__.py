"""The glossary and the memory, as the files that people keep."""
