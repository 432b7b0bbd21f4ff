"""The rules that compare two questions when there is no evidence, and the vetoes."""
